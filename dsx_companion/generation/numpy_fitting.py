"""Gradient descent for the NumPy text generator, with the gradients written out.

Its hidden state is a weighted sum of token and position embeddings. The coefficients
depend only on the context, so they are computed once, and a step is a few matmuls.
"""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from numbers import Real

import numpy as np

# The token table (V, C), the position table (context_length, C) and the head (V, C).
Weights = Sequence[np.ndarray]

MAX_LOGITS = 1_000_000  # in one step, whose batch holds every example


@dataclass(frozen=True)
class Examples:
    """`N` different pairs of a context and the token that followed it."""

    token_mix: np.ndarray  # (N, V): how much of each token row the decoder takes
    position_mix: np.ndarray  # (N, context_length): the same for position rows
    targets: np.ndarray  # (N,)
    shares: np.ndarray  # (N,): how often each pair occurs; they add up to 1


def make_examples(
    texts: list[list[int]], vocab_size: int, context_length: int
) -> Examples:
    """Every token but a text's first, with the context that generation would see."""
    counts = Counter(
        (tuple(ids[max(0, end - context_length) : end]), ids[end])
        for ids in texts
        for end in range(1, len(ids))
    )
    if len(counts) * vocab_size > MAX_LOGITS:
        raise ValueError(
            f"{len(counts):,} examples of {vocab_size:,} logits each are over the "
            f"limit of {MAX_LOGITS:,}: fit fewer sentences, or use `dsx train`"
        )
    token_mix = np.zeros((len(counts), vocab_size))
    position_mix = np.zeros((len(counts), context_length))
    for row, (context, _) in enumerate(counts):
        mix = np.full(len(context), 1 / len(context))  # the mean ...
        mix[-1] += 1  # ... plus the last vector
        token_mix[row] = np.bincount(context, mix, minlength=vocab_size)
        position_mix[row, : len(context)] = mix
    targets = np.array([target for _, target in counts])
    shares = np.array(list(counts.values())) / counts.total()
    return Examples(token_mix, position_mix, targets, shares)


def loss_and_gradients(weights: Weights, examples: Examples) -> tuple[float, Weights]:
    """The mean cross-entropy, and its gradient for each of the three matrices."""
    token_table, position_table, head = weights
    hidden = examples.token_mix @ token_table + examples.position_mix @ position_table
    logits = hidden @ head.T  # (N, V)
    logits -= logits.max(axis=1, keepdims=True)
    log_probs = logits - np.log(np.exp(logits).sum(axis=1, keepdims=True))
    right = np.arange(len(logits)), examples.targets

    d_logits = np.exp(log_probs)
    d_logits[right] -= 1  # the probabilities, less 1 at the right token
    d_logits *= examples.shares[:, None]
    d_hidden = d_logits @ head  # (N, C)
    return float(-log_probs[right] @ examples.shares), (
        examples.token_mix.T @ d_hidden,
        examples.position_mix.T @ d_hidden,
        d_logits.T @ hidden,
    )


def fit_weights(
    weights: Weights, texts: list[list[int]], steps: int, learning_rate: float
) -> list[float]:
    """Step downhill, changing `weights` in place. Gives the loss before each step.

    A step that would raise the loss is skipped and the rate halved, so no rate is so
    high that it ruins the weights.
    """
    if not (isinstance(learning_rate, Real) and 0 < learning_rate < math.inf):
        raise ValueError(f"learning_rate must be above 0, not {learning_rate!r}")
    examples = make_examples(texts, len(weights[0]), len(weights[1]))
    loss, gradients = loss_and_gradients(weights, examples)
    losses = []
    for _ in range(steps):
        losses.append(loss)
        moved = [w - learning_rate * g for w, g in zip(weights, gradients, strict=True)]
        with np.errstate(all="ignore"):  # an overflow is one more step to skip
            new_loss, new_gradients = loss_and_gradients(moved, examples)
        if new_loss <= loss:
            loss, gradients = new_loss, new_gradients
            for matrix, new_matrix in zip(weights, moved, strict=True):
                matrix[:] = new_matrix
        else:
            learning_rate /= 2
    return losses
