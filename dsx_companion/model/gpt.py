"""The package's GPT: `core`'s parts, assembled as a config says."""

import math

import torch
from torch import Tensor, nn

from dsx_companion.core.gpt import init_like_gpt2, masked_attention
from dsx_companion.embeddings._lookup import batch_length
from dsx_companion.embeddings.input_embedding import InputEmbedding
from dsx_companion.fast.attention import future_mask
from dsx_companion.model.blocks import make_block, make_norm
from dsx_companion.model.cache import KVCache
from dsx_companion.model.config import GPTConfig, checked_config
from dsx_companion.model.context import Context


def attention(q: Tensor, k: Tensor, v: Tensor, bias: Tensor | None = None) -> Tensor:
    """Give each query a weighted mean of the values at or before its own token.

    `q` is `(..., Tq, D)`; `k` and `v` are `(..., Tk, D)`; `bias` adds to the scores.
    With fewer queries than keys, the queries belong to the last tokens.
    """
    mask = torch.where(future_mask(q, k), -math.inf, 0.0 if bias is None else bias)
    return masked_attention(q, k, v, mask)


class GPT(nn.Module):
    """Ids `(B, T)` to logits `(B, T, V)`: at each token, a score for every next one.

    With a learned position table, a text may have at most `context_length` ids.
    """

    def __init__(self, config: GPTConfig) -> None:
        super().__init__()
        self.config = checked_config(config)
        vocab_size, width = config.vocab_size, config.emb_dim
        position = config.make_position_scheme()
        self.embedding = InputEmbedding(vocab_size, width, position, config.drop_rate)
        self.blocks = nn.ModuleList(make_block(config) for _ in range(config.n_layers))
        self.norm = make_norm(config)
        self.head = nn.Linear(width, vocab_size, bias=False)
        if config.tie_weights:
            self.head.weight = self.embedding.token.weight
        init_like_gpt2(self, config.n_layers)

    def forward(
        self, ids: Tensor, cache: KVCache | None = None, last_only: bool = False
    ) -> Tensor:
        """The logits of `ids`, which follow the ids that `cache` has read.

        With `last_only`, only the last token's logits are computed.
        """
        x = self.hidden_states(ids, cache)
        return self.head(x[:, -1:] if last_only else x)  # (B, T, V)

    def hidden_states(self, ids: Tensor, cache: KVCache | None = None) -> Tensor:
        """What the blocks make of each token, `(B, T, C)`: the input of the head."""
        n_new = batch_length(ids)
        if cache is None:
            positions = torch.arange(n_new, device=ids.device)[None]
            return self.read(ids, Context(positions, positions))
        seen, mask = cache.positions(ids), cache.hide_padding(n_new)
        x = self.read(ids, Context(seen[:, -n_new:], seen, mask, cache))
        cache.length += n_new  # only now, so a pass that fails leaves it as it was
        return x

    def read(self, ids: Tensor, context: Context) -> Tensor:
        x = self.embedding(ids, positions=context.positions)  # (B, T, C)
        x = x.to(self.norm.weight.dtype)  # a bfloat16 table may feed float32 blocks
        return self.norm(context.run(self.blocks, x, self.embedding.position))
