"""Chapter 4."""

from collections.abc import Iterator

import numpy as np
import torch
from torch import Tensor

from dsx_companion.exercises.exercise import Arguments, Exercise, Mistake
from dsx_companion.exercises.rules import NO_LOOP


def fuse(ids: Tensor, token_table: Tensor, position_table: Tensor) -> Tensor:
    """Token plus position vectors for a `(B, T)` batch of ids."""
    return token_table[ids] + position_table[: ids.shape[1]]


def ids_and_tables(rng: np.random.Generator) -> Iterator[Arguments]:
    tens, ones = torch.tensor([[10.0], [20.0]]), torch.tensor([[1.0], [2.0], [3.0]])
    yield torch.tensor([[1, 0]]), tens, ones
    for length in range(2, 10):
        ids = torch.tensor(rng.integers(10, size=(rng.integers(1, 4), length)))
        token_table, position_table = torch.tensor(rng.normal(size=(2, 10, 4))).float()
        yield ids, token_table, position_table


def segment_ids(tokens: list[str]) -> list[int]:
    """0 up to and including the first `[SEP]`, and 1 after it."""
    return [int("[SEP]" in tokens[:place]) for place in range(len(tokens))]


def sentence_pairs(rng: np.random.Generator) -> Iterator[Arguments]:
    def sentence() -> list[str]:
        words = rng.choice(["cats", "dogs", "eat", "fish", "run"], rng.integers(1, 7))
        return [*words.tolist(), "[SEP]"]

    yield (["[CLS]", "hi", "[SEP]"],)
    yield (["[CLS]", "hi", "[SEP]", "bye", "[SEP]"],)
    for _ in range(8):
        yield (["[CLS]", *sentence(), *sentence()],)


def split_sums(
    sums: Tensor, token_table: Tensor, position_table: Tensor
) -> tuple[Tensor, Tensor]:
    """The token id and the position behind each row of `sums`."""
    pairs = (token_table[:, None] + position_table).flatten(0, 1)  # (V * P, C)
    best = torch.cdist(sums, pairs).argmin(dim=1)
    return best // len(position_table), best % len(position_table)


def divide_by_the_tokens(
    sums: Tensor, token_table: Tensor, position_table: Tensor
) -> tuple[Tensor, Tensor]:
    ids, positions = split_sums(sums, token_table, position_table)
    best = ids * len(position_table) + positions
    return best // len(token_table), best % len(token_table)


def sums_and_tables(rng: np.random.Generator) -> Iterator[Arguments]:
    tokens = torch.tensor([[1.0, 0.0], [3.0, 1.0]])
    positions = torch.tensor([[0.0, 1.0], [2.0, 2.0]])
    yield tokens[:1] + positions[1:], tokens, positions
    for size in range(3, 11):
        tokens = torch.tensor(rng.normal(size=(size + 2, 3))).float()
        positions = torch.tensor(rng.normal(size=(size, 3))).float()
        sums = tokens[rng.integers(size + 2, size=size)] + positions
        yield sums[rng.permutation(size)], tokens, positions


EXERCISES = [
    Exercise(
        "fuse",
        fuse,
        ids_and_tables,
        (
            Mistake(
                lambda ids, tokens, positions: tokens[ids] + positions[ids],
                "the position table was indexed by token ids. It takes 0, 1, 2, ...",
                "你用词元 ID 查了位置表，应该用 0、1、2……去查。",
            ),
            Mistake(
                lambda ids, tokens, positions: tokens[ids] + positions,
                "the whole position table was added. Take only its first T rows.",
                "你把整张位置表都加了上去，应该只取前 T 行。",
            ),
            Mistake(
                lambda ids, tokens, positions: tokens[ids] + positions[ids.shape[1]],
                "every token got the same row, row T. The first T rows are [:T].",
                "所有词元加的都是第 T 行。取前 T 行要写成 [:T]。",
            ),
            Mistake(
                lambda ids, tokens, positions: tokens[ids] + positions[: len(ids)],
                "len(ids) counts sentences. The number of tokens is ids.shape[1].",
                "len(ids) 是句子的个数，词元的个数是 ids.shape[1]。",
            ),
            Mistake(
                lambda ids, tokens, positions: fuse(ids, tokens, positions[1:]),
                "positions count from 0, not from 1.",
                "位置从 0 开始数，不是从 1 开始。",
            ),
        ),
        rules=(NO_LOOP,),
    ),
    Exercise(
        "segment_ids",
        segment_ids,
        sentence_pairs,
        (
            Mistake(
                lambda tokens: [
                    int(place >= tokens.index("[SEP]")) for place in range(len(tokens))
                ],
                "the first [SEP] closes the first sentence, so it is in segment 0.",
                "第一个 [SEP] 是第一句的结尾，属于片段 0。",
            ),
            Mistake(
                lambda tokens: [
                    tokens[: place + 1].count("[SEP]") for place in range(len(tokens))
                ],
                "the count goes up too soon. Each [SEP] belongs to the sentence "
                "that it closes.",
                "计数加早了：每个 [SEP] 都属于它所结束的那句话。",
            ),
            Mistake(
                lambda tokens: [
                    int(tokens.index(token) > tokens.index("[SEP]")) for token in tokens
                ],
                "index() finds a token's first copy, and tokens repeat. Use enumerate "
                "to get each token's position.",
                "index() 只能找到词元第一次出现的地方，而词元会重复。"
                "请用 enumerate 按位置判断。",
            ),
        ),
    ),
    Exercise(
        "split_sums",
        split_sums,
        sums_and_tables,
        (
            Mistake(
                lambda sums, tokens, positions: (
                    (sums @ tokens.T).argmax(dim=1),
                    (sums @ positions.T).argmax(dim=1),
                ),
                "taking the largest dot product works only for wide vectors. Here, "
                "find the pair whose sum is at the smallest distance.",
                "取最大点积的办法只适用于很宽的向量，这里要找距离最近的那个组合。",
            ),
            Mistake(
                lambda sums, tokens, positions: (
                    torch.cdist(sums, tokens).argmin(dim=1),
                    torch.cdist(sums, positions).argmin(dim=1),
                ),
                "each table was searched alone. Compare with token plus position.",
                "两张表是分开查找的，应该和“词元加位置”的结果比较。",
            ),
            Mistake(
                lambda sums, tokens, positions: split_sums(sums, positions, tokens),
                "the two results are swapped: token ids first, then positions.",
                "两个结果放反了：先返回词元 ID，再返回位置。",
            ),
            Mistake(
                divide_by_the_tokens,
                "to turn the best pair's index into a token and a position, this "
                "divides by the wrong table's length.",
                "从组合的编号还原词元和位置时，除错了表的长度。",
            ),
        ),
    ),
]
