"""`core`'s KV cache, for a batch whose rows are padded on the left."""

import math

import torch
from torch import Tensor

from dsx_companion.core import cache as core
from dsx_companion.fast.attention import write_at


class KVCache(core.KVCache):
    """The keys and values of the ids that a GPT has read with `model(ids, cache)`.

    Row `b` of the batch starts with `padding[b]` padding ids, which are masked out.
    """

    def __init__(self, padding: Tensor | None = None) -> None:
        super().__init__()
        self.padding = padding

    def positions(self, ids: Tensor) -> Tensor:
        """The position of every token so far, up to the last of `ids`."""
        columns = torch.arange(self.length + ids.shape[1], device=ids.device)[None]
        if self.padding is None:
            return columns
        return (columns - self.padding[:, None]).clamp(min=0)

    def hide_padding(self, n_new: int) -> Tensor | None:
        """The mask that puts `-inf` between a real token and padding."""
        if self.padding is None:
            return None
        columns = torch.arange(self.length + n_new, device=self.padding.device)
        is_padding = columns < self.padding[:, None]  # (B, Tk)
        # Padding still sees padding: a softmax over nothing but -inf would be NaN.
        apart = is_padding[:, None, -n_new:, None] != is_padding[:, None, None, :]
        return torch.where(apart, -math.inf, 0.0)

    def extend(self, layer: int, k: Tensor, v: Tensor) -> tuple[Tensor, Tensor]:
        """Store a layer's new keys and values, and return all that it has so far."""
        end = self.length + k.shape[2]
        self.keys[layer] = write_at(self.keys.get(layer), self.length, k)
        self.values[layer] = write_at(self.values.get(layer), self.length, v)
        return self.keys[layer][:, :, :end], self.values[layer][:, :, :end]


def keep_rows(cache: KVCache, rows: list[int]) -> None:
    """Keep only these rows of the batch, and drop the others."""
    if cache.padding is not None:
        cache.padding = cache.padding[rows]
    for store in (cache.keys, cache.values):
        for layer, room in store.items():
            store[layer] = room[rows]


def start_with(cache: KVCache, first: KVCache, padding: list[int]) -> None:
    """Fill an empty cache from `first`'s one row, shifted by each row's padding."""
    cache.length = first.length
    places = (torch.arange(first.length) - torch.tensor(padding)[:, None]).clamp(min=0)
    for store, source in (cache.keys, first.keys), (cache.values, first.values):
        for layer, room in source.items():
            store[layer] = room[0][:, places].transpose(0, 1)  # (B, H, T, D)
