"""Cross-entropy: exact for evaluation, and sampled softmax for fast training."""

import math

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from dsx_companion._checks import check_int
from dsx_companion._torch import evaluating
from dsx_companion.fast.cores import sharing_cores
from dsx_companion.model.any_model import AnyModel
from dsx_companion.model.gpt import GPT
from dsx_companion.training.data import sliding_windows

_LOGITS_AT_ONCE = 4_000_000  # 16 MB
_TOKENS_AT_ONCE = 2048
_MOST_LOGITS = 64_000_000  # in one window; Qwen's longest would have 75 times as many


def sampled_loss(model: GPT, inputs: Tensor, targets: Tensor, n_others: int) -> Tensor:
    """Sampled softmax: estimate `next_token_loss` from a small part of the vocabulary.

    It scores the tokens that are a target somewhere in the batch, and `n_others` drawn
    from the rest. Each drawn token is weighted up, to count for those not drawn.
    """
    present, places = targets.unique(return_inverse=True)
    is_other = targets.new_ones(model.config.vocab_size, dtype=torch.bool)
    others = is_other.index_fill(0, present, False).nonzero()[:, 0]
    drawn = others[torch.randperm(len(others), device=others.device)[:n_others]]

    rows = F.embedding(torch.cat([present, drawn]), model.head.weight, sparse=True)
    logits = F.linear(model.hidden_states(inputs), rows)
    log_share = rows.new_zeros(len(rows))
    log_share[len(present) :] = math.log(max(1, len(others) / n_others))
    return F.cross_entropy((logits + log_share).flatten(0, 1), places.flatten())


def position_losses(
    model: nn.Module, ids: Tensor, length: int, max_tokens: int | None = None
) -> Tensor:
    """The mean loss at each position, `(length,)`, of non-overlapping windows.

    If `ids` holds more than `max_tokens`, windows spread evenly over it are scored.
    Dropout is off, and the model's mode is left as found.
    """
    inputs, targets = sliding_windows(ids, length, stride=length)
    if max_tokens is not None and inputs.numel() > max_tokens:
        n_windows = max(1, max_tokens // length)
        chosen = torch.arange(n_windows) * len(inputs) // n_windows
        inputs, targets = inputs[chosen], targets[chosen]

    reader = AnyModel(model)
    at_once = min(_TOKENS_AT_ONCE, _LOGITS_AT_ONCE // reader.vocab_size)
    rows = max(1, at_once // length)
    total = torch.zeros(length, dtype=torch.float64)
    with evaluating(model), sharing_cores():
        for x, y in zip(inputs.split(rows), targets.split(rows), strict=True):
            x, y = x.to(reader.device, torch.int64), y.to(reader.device, torch.int64)
            total += _token_losses(reader, x, y).view(-1, length).sum(0).cpu()
    return total / len(inputs)


def _token_losses(reader: AnyModel, inputs: Tensor, targets: Tensor) -> Tensor:
    targets, n_tokens = targets.flatten(), _MOST_LOGITS // reader.vocab_size
    model = reader.module
    if len(targets) <= n_tokens or type(model) is not GPT:  # may override `forward`
        logits = reader.logits(inputs).flatten(0, 1)
        return F.cross_entropy(logits, targets, reduction="none")
    hidden = model.hidden_states(inputs).flatten(0, 1)
    pieces = zip(hidden.split(n_tokens), targets.split(n_tokens), strict=True)
    return torch.cat(
        [F.cross_entropy(model.head(x), y, reduction="none") for x, y in pieces]
    )


def mean_loss(
    model: nn.Module,
    ids: Tensor,
    max_tokens: int | None = None,
    length: int | None = None,
) -> float:
    """The mean next-token loss on a 1-D tensor of ids, read in windows of `length`.

    That is the model's `context_length` by default. Every id but the first is predicted
    once, unless `max_tokens` asks for fewer. `model` may be any module from ids to
    logits, as in `generate`.
    """
    length = AnyModel(model).context_length if length is None else length
    check_int("length", length)
    n_targets = len(sliding_windows(ids, 1, stride=1)[1])
    length = min(length, n_targets)
    if max_tokens is not None and n_targets > max_tokens:
        return position_losses(model, ids, length, max_tokens).mean().item()
    total = position_losses(model, ids, length).sum() * (n_targets // length)
    if left_over := n_targets % length:
        total += position_losses(model, ids[-left_over - 1 :], left_over).sum()
    return total.item() / n_targets
