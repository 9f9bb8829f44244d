"""Attention in one fused PyTorch call, and a cache that grows with few copies."""

import math

import torch
import torch.nn.functional as F
from torch import Tensor


def future_mask(q: Tensor, k: Tensor) -> Tensor:
    """`(Tq, Tk)`, True where a key comes after its query. The queries come last."""
    n_queries, n_keys = q.shape[-2], k.shape[-2]
    if n_queries > n_keys:
        raise ValueError(f"{n_queries} queries need as many keys, not {n_keys}")
    everything = torch.ones(n_queries, n_keys, dtype=torch.bool, device=q.device)
    return everything.triu(1 + n_keys - n_queries)


def fused_attention(
    q: Tensor, k: Tensor, v: Tensor, bias: Tensor | None = None
) -> Tensor:
    """Causal attention, in which several query heads may share one key head."""
    grouped = q.shape[:-2] != k.shape[:-2]
    if grouped and q.shape[-2] == 1 and (bias is None or bias.shape[-3:-1] == (1, 1)):
        # As rows of one head, the queries that share a key head read it only once.
        rows = q.reshape(*k.shape[:-2], -1, q.shape[-1])
        mask = None if bias is None else bias.to(q.dtype)
        return F.scaled_dot_product_attention(rows, k, v, mask).reshape(
            *q.shape[:-1], -1
        )
    # `is_causal` aligns the first query with the first key, so it needs Tq == Tk.
    if bias is None and q.shape[-2] == k.shape[-2]:
        return F.scaled_dot_product_attention(
            q, k, v, is_causal=True, enable_gqa=grouped
        )
    if q.shape[-2] > 1:  # a lone query is the last token, and has no future to hide
        bias = torch.where(future_mask(q, k), -math.inf, 0.0 if bias is None else bias)
    mask = None if bias is None else bias.to(q.dtype)
    return F.scaled_dot_product_attention(q, k, v, mask, enable_gqa=grouped)


def write_at(room: Tensor | None, start: int, new: Tensor) -> Tensor:
    """Like `torch.cat` on the tokens, but into a preallocated buffer: fewer copies."""
    end = start + new.shape[2]
    if room is not None and room.shape[:2] != new.shape[:2]:
        raise ValueError(
            f"the cache holds {len(room)} rows of {room.shape[1]} key heads, not "
            f"{len(new)} of {new.shape[1]}: another batch needs a new KVCache"
        )
    if room is None or end > room.shape[2]:
        old = room
        room = new.new_empty(*new.shape[:2], end + max(32, end // 4), new.shape[3])
        if old is not None:
            room[:, :, :start] = old[:, :, :start]
    room[:, :, start:end] = new
    return room
