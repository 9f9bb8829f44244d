"""Chapter 8."""

from collections.abc import Callable, Iterator

import numpy as np
import torch
from torch import Tensor, nn

from dsx_companion.exercises.exercise import Arguments, Exercise, Mistake


def weight_for(layer: nn.Module, stored: Tensor) -> Tensor:
    return stored.T if isinstance(layer, nn.Linear) else stored


def by_shape(layer: nn.Module, stored: Tensor) -> Tensor:
    return stored if stored.shape == layer.weight.shape else stored.T


def layers_and_tensors(rng: np.random.Generator) -> Iterator[Arguments]:
    with torch.random.fork_rng(devices=[]):  # leave the reader's random numbers alone
        cases = [
            (nn.Linear(2, 3), (2, 3)),
            (nn.Linear(2, 2), (2, 2)),
            (nn.LayerNorm(3), (3,)),
            (nn.Embedding(3, 2), (3, 2)),
            (nn.Embedding(3, 3), (3, 3)),
            (nn.Linear(4, 2), (4, 2)),
            (nn.Linear(4, 4), (4, 4)),
        ]
    for layer, shape in cases:
        yield layer, torch.arange(float(np.prod(shape))).view(shape)


def count_parameters(V: int, T: int, C: int, n_layers: int) -> int:
    return (V + T) * C + n_layers * (12 * C * C + 13 * C) + 2 * C


def off_by(error: Callable[..., int]) -> Callable[..., int]:
    return lambda *sizes: count_parameters(*sizes) + error(*sizes)


def model_sizes(rng: np.random.Generator) -> Iterator[Arguments]:
    yield from [(5, 3, 2, 0), (5, 3, 2, 1), (7, 4, 3, 2), (50257, 1024, 768, 12)]
    yield from map(tuple, rng.integers(2, 50, (4, 4)).tolist())


EXERCISES = [
    Exercise(
        "weight_for",
        weight_for,
        layers_and_tensors,
        (
            Mistake(
                by_shape,
                "a square matrix has the same shape when transposed, so the shape "
                "cannot tell you. Decide by the kind of layer.",
                "方阵转不转置形状都对得上，光看形状判断不了，要看层的类型。",
            ),
            Mistake(
                lambda layer, stored: stored,
                "nothing is transposed. The file has (in, out), and nn.Linear wants "
                "(out, in).",
                "没有转置。文件里是 (in, out)，nn.Linear 要的是 (out, in)。",
            ),
            Mistake(
                lambda layer, stored: stored.t(),
                "the tables are transposed too. An nn.Embedding has a row for each "
                "token or position, just as the file does.",
                "嵌入表也被转置了。nn.Embedding 和文件一样，每个词元或位置占一行。",
            ),
            Mistake(
                lambda layer, stored: stored.reshape(layer.weight.shape),
                "a reshape gives the right shape, but keeps the numbers in their old "
                "order. Only a transpose turns rows into columns.",
                "reshape 只改形状，不改数字的先后次序。要把行变成列，得用转置。",
            ),
            Mistake(
                lambda layer, stored: (
                    stored.t() if stored.t().shape == layer.weight.shape else stored
                ),
                "a square table is transposed too. Only an nn.Linear needs it.",
                "正方形的嵌入表也被转置了。只有 nn.Linear 才需要转置。",
            ),
        ),
    ),
    Exercise(
        "count_parameters",
        count_parameters,
        model_sizes,
        (
            Mistake(
                off_by(lambda V, T, C, n: V * C),
                "the head is counted too. It shares the token table's matrix, so it "
                "adds nothing.",
                "输出头也算进去了。它和嵌入表共享权重，不增加参数。",
            ),
            Mistake(
                off_by(lambda V, T, C, n: -T * C),
                "the position table is missing.",
                "漏了位置表。",
            ),
            Mistake(
                off_by(lambda V, T, C, n: -2 * C),
                "the LayerNorm after the last block is missing.",
                "漏了最后一个块后面的 LayerNorm。",
            ),
            Mistake(
                off_by(lambda V, T, C, n: -9 * C * n),
                "the biases are missing. A linear layer has one for each output.",
                "漏了偏置。线性层的每个输出都有一个偏置。",
            ),
            Mistake(
                off_by(lambda V, T, C, n: -2 * C * n),
                "each block has two LayerNorms, and this counts one.",
                "每个块有两个 LayerNorm，这里只算了一个。",
            ),
            Mistake(
                off_by(lambda V, T, C, n: -C * (2 * n + 1)),
                "a LayerNorm has both a weight and a bias: 2 × C parameters.",
                "LayerNorm 既有 weight 又有 bias，共 2 × C 个参数。",
            ),
            Mistake(
                off_by(lambda V, T, C, n: -(C * C + C) * n),
                "attention's `out` layer is missing.",
                "漏了注意力里的 `out` 层。",
            ),
        ),
    ),
]
