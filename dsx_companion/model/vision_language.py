"""A vision-language model: a picture's vectors replace its placeholder tokens."""

import torch
from PIL.Image import Image
from torch import Tensor, nn

from dsx_companion._checks import FilePath
from dsx_companion.embeddings.patches import merge_patches
from dsx_companion.embeddings.picture_files import read_tile
from dsx_companion.model.cache import KVCache
from dsx_companion.model.config import GPTConfig
from dsx_companion.model.context import Context
from dsx_companion.model.gpt import GPT
from dsx_companion.model.vision import VisionTransformer


class VisionLanguageModel(GPT):
    """A `GPT` with a `vision` encoder, whose output a `projector` maps to `emb_dim`.

    Each square of `merge` by `merge` patches becomes one image token. In a prompt,
    `picture_ids` stands for a picture: it has the special tokens that mark the picture,
    and one `placeholder` id for each image token.
    """

    vision: VisionTransformer  # the loader adds these three
    picture_ids: list[int]
    placeholder: int

    def __init__(self, config: GPTConfig, vision_width: int, merge: int) -> None:
        super().__init__(config)
        self.merge = merge
        self.projector = nn.Linear(merge**2 * vision_width, config.emb_dim, bias=False)

    def picture_vectors(self, picture: FilePath | Image) -> Tensor:
        """A vector for each of the picture's placeholders, `(n, C)`."""
        across = self.vision.embedding.side
        pixels = read_tile(picture, across * self.vision.embedding.patch_size)
        x = self.vision(pixels[None].to(self.projector.weight.device))
        return self.projector(merge_patches(x, across, self.merge))[0]

    def expand(self, ids: list[int]) -> list[int]:
        """Replace each placeholder that the chat template wrote with `picture_ids`."""
        runs = (self.picture_ids if i == self.placeholder else [i] for i in ids)
        return [i for run in runs for i in run]

    def read_spliced(self, ids: list[int], vectors: Tensor, cache: KVCache) -> Tensor:
        """Prefill `cache`, with `vectors` as the placeholders' embeddings.

        Return the hidden states, as `hidden_states` does.
        """
        row = torch.tensor([ids], device=vectors.device)
        x = self.embedding.token(row).to(vectors.dtype)
        x[row == self.placeholder] = vectors
        cache.length = 0
        context = Context(cache.positions(row), cache.positions(row), cache=cache)
        x = context.run(self.blocks, x, self.embedding.position)
        cache.length = len(ids)
        return self.norm(x)
