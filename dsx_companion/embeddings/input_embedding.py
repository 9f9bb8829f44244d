"""`core`'s input embedding, with dropout, BERT's segments and norm, and id checks."""

from functools import partial

import torch
from torch import Tensor, nn

from dsx_companion._checks import checked_id
from dsx_companion.core import gpt
from dsx_companion.core.positions import PositionScheme
from dsx_companion.embeddings._lookup import (
    batch_length,
    explained,
    look_up_segments,
)


class InputEmbedding(gpt.InputEmbedding):
    """Ids `(B, T)` to vectors `(B, T, C)`: token plus position, then dropout.

    `n_segments=2` and `layer_norm=True` give BERT's input. Positions count from 0, and
    every token is in segment 0, unless you call it with `positions` or `segments`.
    """

    position: PositionScheme

    def __init__(
        self,
        vocab_size: int,
        emb_dim: int,
        position: PositionScheme,
        drop_rate: float = 0.0,
        n_segments: int = 0,
        layer_norm: bool = False,
    ) -> None:
        super().__init__(vocab_size, emb_dim, position)
        self.segment = nn.Embedding(n_segments, emb_dim) if n_segments else None
        self.norm = nn.LayerNorm(emb_dim) if layer_norm else nn.Identity()
        self.dropout = nn.Dropout(drop_rate)

    def forward(  # type: ignore[override]
        self,
        ids: Tensor,
        segments: Tensor | None = None,
        positions: Tensor | None = None,
    ) -> Tensor:
        length = batch_length(ids)
        if positions is None:
            positions = torch.arange(length, device=ids.device)[None]  # (1, T)
        embed = partial(super().forward, positions=positions)
        x = explained(embed, ids, lambda i: checked_id(i, len(self.token.weight)))
        if self.segment is not None or segments is not None:
            x = x + look_up_segments(self.segment, segments, ids)
        return self.dropout(self.norm(x))
