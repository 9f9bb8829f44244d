"""The live model's first frame. Its twin, `live_view.js`, makes all later ones."""

import math
from itertools import accumulate

import torch
from torch import Tensor

from dsx_companion.figures.interactive.board import (
    MIN_LANES,
    N_BARS,
    N_CELLS,
    N_DIALS,
    N_ROWS,
    SPILL,
    STREAM,
    THREAD,
    View,
    fan_out,
    grid,
    named,
    ribbon,
    shortened,
)
from dsx_companion.figures.interactive.gpt import position_tables
from dsx_companion.figures.interactive.labels import (
    cut_characters,
    ends_in_a_lone_space,
    percent,
    text_label,
)
from dsx_companion.model.gpt import GPT, attention
from dsx_companion.text.char import CharTokenizer
from dsx_companion.text.tokenizer import BaseTokenizer

_IDLE_HEAD: View = {"on": True, "picked": False, "ribbons": [], "funnel": []}
_IDLE_HEAD |= {"side": 1, "row": 0, "grid": ""}


def first_frame(model: GPT, tokenizer: BaseTokenizer, text: str) -> View:
    """Everything switched on, and the last token chosen."""
    typed, unknown = text, []
    if isinstance(tokenizer, CharTokenizer):
        unknown = [c for c in dict.fromkeys(text) if c not in tokenizer.alphabet]
        text = text.translate(dict.fromkeys(map(ord, unknown)))
    all_ids = tokenizer.encode(text)
    n_unread = _n_unread(len(all_ids), model.config.context_length)
    ids = all_ids[n_unread:]
    first = max(0, len(ids) - N_ROWS)
    n_used = len(ids) - first + bool(first)  # one lane stands for all earlier tokens
    n_lanes = max(MIN_LANES, n_used)
    view: View = {
        **dict.fromkeys(("can_undo", "writing", "ended", "too_long", "in_tour"), False),
        "lone_space": ends_in_a_lone_space(tokenizer, ids),
        "bars_add": bool(ids),
        **{name: [] for name in ("rows", "bars", "guess", "first_choice")},
        **{
            name: []
            for name in ("intact", "actual", "closer", "earlier_attended", "stop")
        },
        "lit": "",
        "typed": typed,
        "ghost": "",
        "with_positions": True,
        "unknown": shortened(" ".join(map(text_label, unknown)), 40),
        "n_unread": n_unread,
        "n_earlier": first,
        "last_earlier": first - 1,
        "n_lanes": n_lanes,
        "lane": max(0, n_used - 1),
    }
    if not ids:
        heads = [_IDLE_HEAD | {"head": n} for n in range(model.config.n_heads)]
        layers = range(model.config.n_layers)
        return view | {
            "blocks": [{"layer": n, "heads": heads, "web": ""} for n in layers]
        }

    weights, probs = _watch(model, ids)
    centres = [(lane + 0.5) * 100 / n_lanes for lane in range(n_used)]
    guesses = [_choices(tokenizer, each, 1) for each in probs]
    return view | {
        "rows": _rows(model, tokenizer, text, all_ids, n_unread, first),
        "guess": guesses[0],
        "first_choice": guesses[-1],
        "ghost": guesses[-1][0]["label"].replace("␣", " "),
        "blocks": [
            {"layer": n, "heads": _heads(each, first, centres), "guess": guesses[n + 1]}
            | {"web": _web(each[:, :, first:].mean(0).tolist(), centres[bool(first) :])}
            for n, each in enumerate(weights)
        ],
        **fan_out(_choices(tokenizer, probs[-1], N_BARS), centres[-1], 100 / n_lanes),
    }


def _n_unread(n_tokens: int, context: int) -> int:
    """The window moves a quarter at a time, since each move computes it all again."""
    jump = math.ceil(context / 4)
    return max(0, math.ceil((n_tokens - context) / jump)) * jump


@torch.no_grad()
def _watch(model: GPT, ids: list[int]) -> tuple[list[Tensor], list[Tensor]]:
    """The last rows of each block's weights, and the guess before and after each."""
    scheme, positions = model.embedding.position, torch.arange(len(ids))[None]
    bias, weights = scheme.bias(positions, positions), []

    def attend(q: Tensor, k: Tensor, v: Tensor) -> Tensor:
        q, k = scheme.turn(q, positions), scheme.turn(k, positions)
        k, v = (x.repeat_interleave(q.shape[1] // x.shape[1], 1) for x in (k, v))
        last_bias = None if bias is None else bias[..., -N_ROWS:, :]
        weights.append(
            attention(q[:, :, -N_ROWS:], k, torch.eye(len(ids)), last_bias)[0]
        )
        return attention(q, k, v, bias)

    start = model.embedding(torch.tensor([ids]))
    states = accumulate(model.blocks, lambda x, block: block(x, attend), initial=start)
    n_real = model.config.vocab_size - model.config.spare_ids
    probs = [model.head(model.norm(x[0, -1]))[:n_real].softmax(-1) for x in states]
    return weights, probs


def _rows(
    model: GPT,
    tokenizer: BaseTokenizer,
    text: str,
    all_ids: list[int],
    n_unread: int,
    first: int,
) -> list[View]:
    tables, last = position_tables(model), len(all_ids) - n_unread - 1
    starts = [*accumulate((len(tokenizer.token_bytes(i)) for i in all_ids), initial=0)]

    def position_cells(position: int) -> list[float]:
        if "add" in tables:
            return tables["add"][position, :N_CELLS].tolist()
        if "cos" in tables:
            return tables["sin"].atan2(tables["cos"])[position, :N_DIALS].tolist()
        return tables["bias"][:, last - position].tolist() if tables else []

    return [
        {
            **named(
                tokenizer, all_ids[at], cut_characters(text.encode(), *starts[at:][:2])
            ),
            "place": at - n_unread,
            "chosen": at - n_unread == last,
            "later": False,
            "attended": [],
            "token_cells": model.embedding.token.weight[all_ids[at], :N_CELLS].tolist(),
            "position_cells": position_cells(at - n_unread),
        }
        for at in range(n_unread + first, len(all_ids))
    ]


def _heads(weights: Tensor, first: int, centres: list[float]) -> list[View]:
    """One block's ribbons and grids, from its weights `(H, rows, T)`."""
    shares = weights[:, -1, first:]
    if first:
        shares = torch.cat([weights[:, -1, :first].sum(-1, keepdim=True), shares], -1)
    thickness = STREAM / len(weights)
    sizes = shares.double() * thickness  # (H, lanes)
    # A ribbon starts within its own lane, or it would seem to come from the next one.
    starts = sizes * (0.9 * 2 * centres[0] / sizes.sum(0)).clamp(max=1)
    sources = torch.tensor(centres) - starts.sum(0) / 2 + starts.cumsum(0)
    top = min(max(centres[-1] - STREAM / 2, -SPILL), 100 + SPILL - STREAM)
    targets = top + sizes.flatten().cumsum(0).view_as(sizes)
    ends = torch.stack([sources - starts, targets - sizes, targets, sources], dim=-1)
    edges = [top + head * thickness for head in range(len(weights) + 1)]
    return [
        _IDLE_HEAD
        | {
            "head": head,
            "funnel": [ribbon(edges[head], centres[-1], centres[-1], edges[head + 1])],
            "ribbons": [ribbon(*corners) for corners in ends[head].tolist()],
            "side": weights.shape[1],
            "row": weights.shape[1] - 1,
            "grid": grid(weights[head, :, first:].tolist()),
        }
        for head in range(len(weights))
    ]


def _web(weights: list[list[float]], centres: list[float]) -> str:
    """A thread from each key to each query but the chosen one, by the heads' mean."""
    threads = []
    for query, row in enumerate(weights[:-1]):
        for key, weight in enumerate(row[:query]):
            size = weight * THREAD
            a, b = centres[key] - size / 2, centres[query]
            threads.append(
                f"M0 {a:.3f}C38 {a:.3f} 54 {b:.3f} 92 {b:.3f}"
                f"C54 {b + size:.3f} 38 {a + size:.3f} 0 {a + size:.3f}z"
            )
    return "".join(threads)


def _choices(tokenizer: BaseTokenizer, probs: Tensor, count: int) -> list[View]:
    ids = probs.argsort(descending=True, stable=True)[:count].tolist()
    return [
        named(tokenizer, i) | {"share": share, "chance": percent(share)}
        for i, share in zip(ids, probs[ids].tolist(), strict=True)
    ]
