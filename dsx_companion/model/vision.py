"""A vision transformer: the encoder's blocks, with patches in place of tokens."""

from collections.abc import Sequence

from torch import Tensor, nn

from dsx_companion.core.gpt import Block
from dsx_companion.embeddings.patches import PatchEmbedding
from dsx_companion.model.blocks import make_norm
from dsx_companion.model.config import GPTConfig
from dsx_companion.model.encoder import attend_both_ways, encoder_blocks


class VisionTransformer(nn.Module):
    """Pictures `(B, 3, height, width)`, from 0 to 1, to a vector for each patch.

    Before those comes the vector of the `embedding`'s class token, if it has one.
    `mean` and `std` are those of each colour in the training pictures.
    """

    def __init__(
        self,
        config: GPTConfig,
        embedding: PatchEmbedding,
        mean: Sequence[float] = (0, 0, 0),
        std: Sequence[float] = (1, 1, 1),
        gelu: str = "none",
    ) -> None:
        super().__init__()
        self.config, self.mean, self.std = config, mean, std
        self.embedding = embedding
        self.blocks = encoder_blocks(config, Block, gelu)
        self.norm = make_norm(config)

    def standardise(self, pixels: Tensor) -> Tensor:
        """Give each colour the mean and standard deviation that it had in training."""
        _check_pixels(pixels)
        mean, std = pixels.new_tensor([self.mean, self.std])[..., None, None]
        return ((pixels - mean) / std).to(self.norm.weight.dtype)

    def forward(self, pixels: Tensor, grid: Tensor | None = None) -> Tensor:
        """A `grid` of `(down, across, C)` takes the place of the resized table."""
        x = self.embedding(self.standardise(pixels), grid)
        for block in self.blocks:
            x = block(x, attend_both_ways)
        return self.norm(x)


def _check_pixels(pixels: Tensor) -> None:
    if not (isinstance(pixels, Tensor) and pixels.is_floating_point()):
        raise ValueError(
            "pixels must be a tensor of floats from 0 to 1, as read_picture gives, "
            f"not {getattr(pixels, 'dtype', type(pixels).__name__)}"
        )
    if pixels.ndim != 4 or pixels.shape[1] != 3 or 0 in pixels.shape[2:]:
        raise ValueError(
            "pixels must have the shape (B, 3, height, width), not "
            f"{tuple(pixels.shape)}; for one picture, pass read_picture(path)[None]"
        )
