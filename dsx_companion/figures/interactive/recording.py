"""One forward pass of a model, cut down to what `recorded.js` shows of it."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from dsx_companion._torch import evaluating
from dsx_companion.figures.interactive.widget import packed
from dsx_companion.model.inspection import Inspection, inspect_model

N_CANDIDATES = 6
SINK_SHARE = 0.4  # of one block's attention, over its heads and all later tokens
# A weight travels as one byte, the nearest of these. They keep its whole percent exact.
LEVELS = np.r_[
    np.arange(15) / 10_000, np.arange(1.5, 100) / 1000, np.arange(10, 101) / 100
]


@dataclass(frozen=True)
class Recording:
    """Each token has `K` candidates for the next one, the likeliest first.

    If the text's own next token is not among the likeliest, it takes the last place.
    """

    ids: list[int]
    sinks: list[int]  # the places on which idle heads rest
    levels: np.ndarray  # (L, H, T, T): each attention weight's place in `LEVELS`
    candidates: np.ndarray  # (T, K)
    chances: np.ndarray  # (T, L, K): of each candidate, were that block the last
    ranks: np.ndarray  # (T, L, K): its place among all the tokens then, from 1
    guesses: np.ndarray  # (T, L): the likeliest id, were that block the last
    guess_chances: np.ndarray  # (T, L)
    pushes: np.ndarray  # (T, K, L, H): `direct_effects`, as whole numbers of steps
    steps: np.ndarray  # (T,)

    def as_data(self) -> dict[str, Any]:
        queries, keys = np.tril_indices(len(self.ids))
        return {
            "ids": self.ids,
            "sinks": self.sinks,
            "levels": packed(self.levels[:, :, queries, keys], "u1"),
            "candidates": self.candidates.tolist(),
            "chances": packed(self.chances, "<f4"),
            "ranks": packed(self.ranks, "<u4"),
            "guesses": self.guesses.tolist(),
            "guess_chances": packed(self.guess_chances, "<f4"),
            "pushes": packed(self.pushes, "i1"),
            "steps": self.steps.tolist(),
        }


def record(model: Any, ids: list[int], n_real: int) -> Recording:
    """The pass of `model` over `ids`. Only its first `n_real` logits have a token."""
    seen = inspect_model(model, ids)
    if not seen.logits.isfinite().all():
        raise ValueError("the model's logits hold nan or inf: train the model again")
    logits = seen.logits[:, :n_real].float()
    candidates = logits.topk(min(N_CANDIDATES, n_real)).indices
    for row, following in zip(candidates, ids[1:], strict=False):
        if following not in row:
            row[-1] = following

    with evaluating(model):
        lens = []
        for layer, x in enumerate(seen.hidden[1:], start=2):
            is_last = layer == len(seen.hidden)
            early = logits if is_last else model.head(model.norm(x))[:, :n_real]
            probs = early.float().softmax(-1)
            rank = torch.stack([*map(_ranks, early, candidates)])
            lens.append((probs.gather(1, candidates), rank, *probs.max(-1)))
        effects = direct_effects(model, seen, candidates).cpu().numpy()
    chances, ranks, guess_chances, guesses = (
        torch.stack(part, dim=1).cpu().numpy() for part in zip(*lens, strict=True)
    )
    steps = np.abs(effects).max(axis=(1, 2, 3)).clip(1e-6).astype(float) / 127
    pushes = (effects / steps[:, None, None, None]).round()
    edges = (LEVELS[1:] + LEVELS[:-1]) / 2
    levels = np.digitize(seen.attention.float().cpu().numpy(), edges)
    sinks, likeliest = attention_sinks(seen.attention), candidates.cpu().numpy()
    return Recording(
        ids,
        sinks,
        levels,
        likeliest,
        chances,
        ranks,
        guesses,
        guess_chances,
        pushes,
        steps,
    )


def _ranks(logits: Tensor, ids: Tensor) -> Tensor:
    """The places of `ids`, from 1. One token's logits at a time stay in the cache."""
    return 1 + (logits > logits[ids, None]).sum(-1, dtype=torch.int32)


def attention_sinks(attention: Tensor) -> list[int]:
    """Token 0, and any other that draws much of all the later tokens' attention.

    SmolLM2 makes a second sink of the first " the", for one.
    """
    drawn = attention.float().mean(1)  # (L, T, T)
    later = (drawn[:, key + 2 :, key].mean(1) for key in range(1, drawn.shape[1] - 5))
    return [0, *(key for key, row in enumerate(later, 1) if row.max() > SINK_SHARE)]


def direct_effects(model: Any, seen: Inspection, candidates: Tensor) -> Tensor:
    """What each head adds to each candidate's logit, less the mean: `(T, K, L, H)`.

    This is direct logit attribution. The last hidden state is a sum, with a term from
    each head. With the final norm's divisor held as it was, a logit is a sum too.
    """
    table, last = model.head.weight, seen.hidden[-1].float()
    readers = (table[candidates] - table.mean(0)).float() * model.norm.weight
    if isinstance(model.norm, nn.LayerNorm):
        readers, last = (x - x.mean(-1, keepdim=True) for x in (readers, last))
    readers /= (last.square().mean(-1) + model.norm.eps).sqrt()[:, None, None]

    effects = []
    for block, mixed in zip(model.blocks, seen.head_outputs, strict=True):
        # Each head alone, then none, for the bias. Calling `out` lets it be a LoRA.
        kept = torch.eye(len(mixed) + 1, len(mixed)).to(mixed)
        alone = torch.einsum("nh,htd->nthd", kept, mixed).flatten(2)
        written = block.attention.out(alone).float()
        effects.append(
            torch.einsum("htc,tkc->tkh", written[:-1] - written[-1], readers)
        )
    return torch.stack(effects, dim=2)
