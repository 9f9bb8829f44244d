"""Which floating-point type each tensor of a loaded model gets."""

from collections.abc import Iterable
from functools import reduce
from typing import Any, Literal

import torch
from torch import nn

from dsx_companion.fast.bfloat16 import kernel_works

# "auto" is the file's own. "fastest" gives float32's results, as quickly as possible.
Dtype = torch.dtype | Literal["auto", "fastest"] | None


def chosen_types(
    model: Any, stored: Iterable[torch.dtype], dtype: Dtype
) -> dict[str, torch.dtype]:
    """A type for each name in the model's state dict, given the types in its file.

    Bfloat16 is for the matrices alone. The norms, biases and position tables are tiny,
    and in float32 they keep the activations in float32.
    """
    own = reduce(
        torch.promote_types, (t if t.itemsize > 1 else torch.float32 for t in stored)
    )
    if dtype == "auto" or (
        dtype == "fastest" and own is torch.bfloat16 and kernel_works()
    ):
        dtype = own
    wide = dtype if isinstance(dtype, torch.dtype) else torch.float32
    rest = torch.float32 if wide is torch.bfloat16 else wide
    matrices = {
        f"{name}.weight"
        for name, layer in model.named_modules()
        if isinstance(layer, nn.Linear) or name == "embedding.token"
    }
    return {name: wide if name in matrices else rest for name in model.state_dict()}


def converted(model: Any, dtype: Dtype) -> Any:
    """A model that is already in memory, in that type."""
    weights = model.state_dict(keep_vars=True)
    floats = {name: each for name, each in weights.items() if each.is_floating_point()}
    types = chosen_types(model, (each.dtype for each in floats.values()), dtype)
    for name, weight in floats.items():
        weight.data = weight.data.to(types[name])
    return model
