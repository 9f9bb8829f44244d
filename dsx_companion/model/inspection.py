"""A model's attention weights and hidden states, recorded in one forward pass."""

from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass
from functools import partial

import torch
from torch import Tensor, nn

from dsx_companion._checks import Ids, checked_ids
from dsx_companion._torch import evaluating
from dsx_companion.core.gpt import Block
from dsx_companion.model.any_model import AnyModel

MAX_WEIGHTS = 250_000_000  # attention weights, which take 1 GB in float32


@dataclass(frozen=True)
class Inspection:
    """What `inspect_model` recorded in a model of `L` blocks.

    `attention[block, head, query, key]` has the shape `(L, H, T, T)`. `H` counts the
    query heads, also in grouped-query attention. `head_outputs`, `(L, H, T, D)`, holds
    each head's weighted sum of values. `hidden`, `(L + 1, T, C)`, is the residual
    stream before the first block and after each, with no final norm. `logits` is
    `(T, V)`.
    """

    attention: Tensor
    head_outputs: Tensor
    hidden: Tensor
    logits: Tensor


def inspect_model(model: nn.Module, ids: Ids) -> Inspection:
    """Run `model` once on a list of ids, and keep its attention and hidden states.

    It takes any model that `load_model` opens, and any that is made of `core`'s
    `Block`, with any position scheme. Dropout and gradients are off for the pass.
    `model.head(model.norm(seen.hidden))` is the logit lens: the model's logits if it
    stopped after each block. More than 250 million attention weights are refused.
    """
    runner = AnyModel(model)
    blocks = [part for part in model.modules() if isinstance(part, Block)]
    if not blocks:
        raise ValueError(
            f"{type(model).__name__} has no attention to inspect: build its blocks "
            "with dsx_companion.core.gpt.Block, or open a model with load_model"
        )
    if not (tokens := checked_ids(ids, runner.vocab_size)):
        raise ValueError("there are no ids to inspect: pass tokenizer.encode(text)")
    weights, outputs = [], []
    hidden: list[Tensor] = []

    def attend_and_record(attend: Callable, q: Tensor, k: Tensor, v: Tensor) -> Tensor:
        _, H, T, _ = q.shape
        if (most := int((MAX_WEIGHTS / len(blocks) / H) ** 0.5)) < T:
            raise ValueError(
                f"the attention of {T:,} tokens is too large to keep: pass at most "
                f"{most:,} ids to inspect this model"
            )
        # Attention is `weights @ v`, so appending an identity to v returns the weights.
        identity = torch.eye(T).to(v).expand(*v.shape[:2], T, T)
        both = attend(q, k, torch.cat([v, identity], dim=-1))
        weights.append(both[0, :, :, -T:])
        outputs.append(both[0, :, :, :-T])
        return both[..., :-T]

    def enter(_: nn.Module, inputs: tuple[Tensor, Callable]) -> tuple[Tensor, Callable]:
        x, attend = inputs
        if not hidden:
            hidden.append(x[0])
        return x, partial(attend_and_record, attend)

    with evaluating(model), ExitStack() as hooks:
        for block in blocks:
            hooks.enter_context(block.register_forward_pre_hook(enter))
            leave = block.register_forward_hook(lambda _, __, x: hidden.append(x[0]))
            hooks.enter_context(leave)
        logits = runner.logits(torch.tensor([tokens], device=runner.device))[0]
    return Inspection(
        torch.stack(weights), torch.stack(outputs), torch.stack(hidden), logits
    )
