"""Chapter 12."""

import operator
from collections.abc import Callable, Iterator
from statistics import fmean

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from dsx_companion.exercises.exercise import Arguments, Exercise, Mistake

Losses = dict[str, list[float]]
Shares = Callable[[Tensor], tuple[Tensor, Tensor]]
Test = Callable[[list[float], list[float]], bool]


def beaten_if(test: Test) -> Callable[[Losses, str], list[str]]:
    """A function that lists the rivals which one scheme beats by this test."""
    return lambda losses, name: sorted(
        rival for rival in losses if rival != name and test(losses[name], losses[rival])
    )


def losses_by_seed(rng: np.random.Generator) -> Iterator[Arguments]:
    yield {"a": [1.0, 1.1], "b": [2.0, 2.1]}, "a"
    yield {"a": [1.0, 1.4], "b": [1.2, 1.6]}, "a"
    yield {"a": [1.0, 1.7], "b": [1.2, 1.6]}, "a"
    yield {"a": [1.0, 1.9], "b": [1.2, 1.3]}, "a"
    yield {"a": [1.0, 1.2], "b": [1.2, 1.6]}, "a"
    for _ in range(10):
        losses = rng.normal(rng.uniform(1.5, 2.5, (4, 1)), 0.1, (4, 3)).round(2)
        yield dict(zip("dacb", losses.tolist(), strict=True)), "c"


def stretch_table(table: Tensor, length: int, align_corners: bool = True) -> Tensor:
    columns = table.T[None]  # (1, C, rows)
    longer = F.interpolate(columns, length, mode="linear", align_corners=align_corners)
    return longer[0].T


def blend(table: Tensor, length: int, shares: Shares) -> Tensor:
    """Blend neighbouring rows. `shares` turns a fraction into both rows' shares."""
    places = torch.linspace(0, len(table) - 1, length)
    below, above = shares(places.frac()[:, None])
    return below * table[places.floor().long()] + above * table[places.ceil().long()]


def tables_and_lengths(rng: np.random.Generator) -> Iterator[Arguments]:
    yield torch.tensor([[0.0], [1.0]]), 3
    yield torch.tensor([[0.0], [3.0]]), 4
    for n_rows in range(3, 9):
        table = torch.tensor(rng.normal(size=(n_rows, 3)).round(1), dtype=torch.float32)
        yield table, int(rng.integers(n_rows + 1, 4 * n_rows))


EXERCISES = [
    Exercise(
        "clearly_beaten",
        beaten_if(lambda ours, theirs: max(ours) < min(theirs)),
        losses_by_seed,
        (
            Mistake(
                beaten_if(lambda ours, theirs: fmean(ours) < fmean(theirs)),
                "this compares means, which hides the spread between seeds.",
                "你比较的是平均值，这样就看不到种子之间的波动了。",
            ),
            Mistake(
                beaten_if(lambda ours, theirs: min(ours) < min(theirs)),
                "this compares the two best seeds. Compare our worst seed with the "
                "other scheme's best.",
                "你比较的是双方最好的种子，应该拿自己最差的去比对方最好的。",
            ),
            Mistake(
                beaten_if(lambda ours, theirs: max(ours) < max(theirs)),
                "this compares the two worst seeds. Compare our worst seed with the "
                "other scheme's best.",
                "你比较的是双方最差的种子，应该拿自己最差的去比对方最好的。",
            ),
            Mistake(
                beaten_if(lambda ours, theirs: all(map(operator.lt, ours, theirs))),
                "each seed is compared with only one seed of the other scheme. It must "
                "beat all of them.",
                "每个种子只和对方同一位置的种子比了，它得胜过对方所有的种子。",
            ),
            Mistake(
                lambda losses, name: [
                    rival for rival in losses if max(losses[name]) < min(losses[rival])
                ],
                "these are the right names, but they are not sorted.",
                "名字都对，只是没有排序。",
            ),
            Mistake(
                beaten_if(lambda ours, theirs: min(ours) > max(theirs)),
                "these are the schemes that beat ours. A lower loss is better.",
                "列出来的是赢家：损失越低越好。",
            ),
            Mistake(
                beaten_if(lambda ours, theirs: max(ours) <= min(theirs)),
                "a tie is counted as a win.",
                "打平不能算赢。",
            ),
        ),
    ),
    Exercise(
        "stretch_table",
        stretch_table,
        tables_and_lengths,
        (
            Mistake(
                lambda table, n: table[torch.linspace(0, len(table) - 1, n).long()],
                "each new row copies the row before it. Mix its two neighbours.",
                "插入的行只是照抄了前一个旧行，应该把前后两行按比例混合。",
            ),
            Mistake(
                lambda table, n: blend(table, n, lambda part: (part, 1 - part)),
                "the two weights are swapped. The nearer old row should get the "
                "larger one.",
                "两行的比例弄反了，离得近的旧行应该占得多。",
            ),
            Mistake(
                lambda table, n: blend(
                    table, n, lambda part: (part.ceil() - part, part)
                ),
                "a new row that lands exactly on an old one came out as zeros. The "
                "two weights must always add up to 1.",
                "恰好落在旧行位置上的那些行变成了全零。两行的比例加起来必须总是 1。",
            ),
            Mistake(
                lambda table, n: stretch_table(table, n, align_corners=False),
                "the new rows are not evenly spaced from the first row to the last. "
                "With `F.interpolate`, set `align_corners=True`.",
                "各行没有从第一行到最后一行均匀排开。"
                "如果用的是 `F.interpolate`，请设置 `align_corners=True`。",
            ),
            Mistake(
                lambda table, n: table[torch.arange(n) % len(table)],
                "this repeats the table, so distant positions share a row.",
                "这是把表重复了几遍，相距很远的位置会共用同一行。",
            ),
        ),
    ),
]
