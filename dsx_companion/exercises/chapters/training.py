"""Chapter 11."""

import math
from collections.abc import Iterator

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from dsx_companion.exercises.exercise import Arguments, Exercise, Mistake
from dsx_companion.exercises.rules import NO_PYTORCH, no_call

Examples = list[tuple[list[int], list[int]]]


def make_examples(
    ids: list[int], length: int, stride: int, shift: int = 1, spare: int = 0
) -> Examples:
    """The right answer, unless `shift` moves the targets or `spare` the last start."""
    return [
        (ids[start : start + length], ids[start + shift : start + shift + length])
        for start in range(0, len(ids) - length + spare, stride)
    ]


def rows_of_ids(rng: np.random.Generator) -> Iterator[Arguments]:
    yield from [([5, 6, 7], 2, 1), ([5, 6, 7, 8], 2, 1), ([5, 6, 7, 8, 9], 2, 2)]
    for size in range(6, 20):
        length, stride = rng.integers(1, 5, 2).tolist()
        yield rng.integers(0, 50, size).tolist(), length, stride


def cross_entropy(logits: Tensor, targets: Tensor) -> Tensor:
    return F.cross_entropy(logits.flatten(0, 1), targets.flatten())


def at_targets(values: Tensor, targets: Tensor) -> Tensor:
    return values.gather(-1, targets[..., None])


def logits_and_targets(rng: np.random.Generator) -> Iterator[Arguments]:
    yield torch.tensor([[[0.0, 1.0]]]), torch.tensor([[1]])
    for shape in [(1, 2, 3), (2, 2, 3), (2, 3, 5), (3, 4, 7)]:
        logits = torch.tensor(rng.normal(size=shape).round(1), dtype=torch.float32)
        yield logits, torch.tensor(rng.integers(0, shape[-1], shape[:2]))
    yield torch.tensor([[[200.0, 0.0]]]), torch.tensor([[1]])


EXERCISES = [
    Exercise(
        "make_examples",
        lambda ids, length, stride: make_examples(ids, length, stride),
        rows_of_ids,
        (
            Mistake(
                lambda ids, length, stride: make_examples(ids, length, stride, shift=0),
                "the targets equal the inputs, so the model would learn to copy. "
                "Shift them by one.",
                "目标和输入完全相同，模型只会学到照抄。目标要向后错开一位。",
            ),
            Mistake(
                lambda ids, length, stride: make_examples(ids, length, stride, stride),
                "the targets are shifted by the stride. Always shift them by one.",
                "目标错开了 stride 位。不管 stride 是多少，目标都只错开一位。",
            ),
            Mistake(
                lambda ids, length, stride: make_examples(ids, length, stride, spare=1),
                "the last window has no id left for its last target. Stop one sooner.",
                "最后一个窗口的最后一个目标已经越界了，起点的范围要少一位。",
            ),
            Mistake(
                lambda ids, length, stride: make_examples(
                    ids, length, stride, spare=-1
                ),
                "the last whole window is missing: `range` already excludes its end.",
                "漏掉了最后一个完整的窗口：`range` 本来就不包含终点。",
            ),
            Mistake(
                lambda ids, length, stride: make_examples(
                    ids, length, stride, spare=length
                ),
                "windows that run past the end are kept, cut short. Leave them out.",
                "越界的窗口被截短后留了下来，应该把它们去掉。",
            ),
            Mistake(
                lambda ids, length, stride: [
                    (inputs, targets[-1])
                    for inputs, targets in make_examples(ids, length, stride)
                ],
                "each window has one target. Every input needs its own: the next id.",
                "每个窗口只有一个目标。每个输入都该有自己的目标，即它的下一个 ID。",
            ),
            Mistake(
                lambda ids, length, stride: make_examples(ids, length, 1),
                "the stride is ignored: a window starts at every id.",
                "没有用到 stride：你在每个位置都开了一个窗口。",
            ),
        ),
        rules=(NO_PYTORCH,),
    ),
    Exercise(
        "cross_entropy",
        cross_entropy,
        logits_and_targets,
        (
            Mistake(
                lambda logits, targets: -cross_entropy(logits, targets),
                "the minus sign is missing. The log of a probability is negative.",
                "少了负号：概率的对数是负数。",
            ),
            Mistake(
                lambda logits, targets: (
                    cross_entropy(logits, targets) * targets.numel()
                ),
                "this is the sum over the tokens. Take their mean.",
                "这是所有词元的损失之和，应该取平均。",
            ),
            Mistake(
                lambda logits, targets: cross_entropy(logits, targets) / math.log(2),
                "this is in bits. Use the natural logarithm.",
                "这个结果的单位是比特，请改用自然对数。",
            ),
            Mistake(
                lambda logits, y: -at_targets(logits, y).mean(),
                "logits are not yet log-probabilities. Subtract their `logsumexp`.",
                "logits 还不是概率的对数，要先减去它们的 `logsumexp`。",
            ),
            Mistake(
                lambda logits, y: (
                    -(at_targets(logits.softmax(-1), y) + 1e-9).log().mean()
                ),
                "adding a tiny number keeps the loss finite, but caps it far too low. "
                "Subtract `logsumexp` from the logits instead.",
                "加一个极小的数虽然避开了无穷大，却把很大的损失压低了。"
                "请用 logits 减去 `logsumexp`。",
            ),
            Mistake(
                lambda logits, y: -at_targets(logits.log_softmax(1), y).mean(),
                "softmax runs over the positions. It belongs on the last dimension, "
                "the vocabulary.",
                "softmax 做在了位置这一维上，应该做在最后一维（词表）上。",
            ),
            Mistake(
                lambda logits, y: -at_targets(logits.softmax(-1), y).log().mean(),
                "an exponential overflowed, or a tiny probability was rounded to 0. "
                "Subtract `logsumexp` from the logits instead.",
                "取指数时溢出了，或者极小的概率被舍入成了 0。"
                "请用 logits 减去 `logsumexp`。",
            ),
        ),
        rules=(
            no_call("cross_entropy", also=("cross_entropy_loss",)),
            no_call("log_softmax", also=("special_log_softmax",)),
        ),
    ),
]
