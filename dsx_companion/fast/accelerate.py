"""Swapping a model's layers for faster ones that give the same results."""

from typing import TypeVar

from torch import Tensor, nn

from dsx_companion.core import llama, lora
from dsx_companion.embeddings.rope import RotaryPositions
from dsx_companion.fast import linear, rope, small_layers

Model = TypeVar("Model", bound=nn.Module)


def accelerate(model: Model) -> Model:
    """Make `model` itself faster on a CPU, and return it. Any PyTorch module will do.

    Each `nn.Linear` and `nn.Dropout`, and the package's RoPE, RMSNorm and LoRA, becomes
    a faster subclass. The parameters, the state dict and the hooks stay, and so do the
    results, apart from rounding. A subclass of your own is left alone. The loaders and
    `train` call this for you.
    """
    faster: dict[type, type[nn.Module]] = {
        nn.Linear: linear.Linear,
        lora.LoRA: LoRA,
        RotaryPositions: rope.RotaryPositions,
        llama.RMSNorm: small_layers.RMSNorm,
        nn.Dropout: small_layers.Dropout,
    }
    for layer in model.modules():
        if type(layer) in faster:
            layer.__class__ = faster[type(layer)]
            if isinstance(layer, LoRA):  # the same values, in the fastest memory layout
                layer.up.data = layer.up.data.T.contiguous().T
    return model


class LoRA(lora.LoRA):
    """LoRA whose low-rank update also uses the fast matmul."""

    def forward(self, x: Tensor) -> Tensor:
        few = linear.linear(x, self.down) * self.scale
        return self.layer(x) + linear.linear(few, self.up)
