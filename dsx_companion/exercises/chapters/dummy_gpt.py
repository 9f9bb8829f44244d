"""Chapter 5."""

from collections.abc import Iterator

import numpy as np
import torch
from torch import Tensor

from dsx_companion.exercises.exercise import Arguments, Exercise, Mistake
from dsx_companion.exercises.rules import Rule, calls_any


def pick_next_ids(logits: Tensor) -> Tensor:
    """The best-scoring token to follow each sentence: `(B, T, V)` becomes `(B,)`."""
    return logits[:, -1].argmax(dim=-1)


def logit_batches(rng: np.random.Generator) -> Iterator[Arguments]:
    for shape in [(1, 2, 3), (2, 2, 3), (2, 3, 4), (3, 5, 8), (4, 1, 6), (5, 7, 20)]:
        distinct = rng.permutation(np.prod(shape)).reshape(shape)  # so, no ties
        yield (torch.tensor(distinct / 2 - 1).float(),)


def dummy_forward(
    ids: Tensor, token_table: Tensor, position_table: Tensor, head: Tensor
) -> Tensor:
    """What `DummyGPTModel` computes in eval mode, from its three matrices."""
    return (token_table[ids] + position_table[: ids.shape[1]]) @ head.T


def ids_and_matrices(rng: np.random.Generator) -> Iterator[Arguments]:
    def matrix(*shape: int) -> Tensor:
        return torch.tensor(rng.integers(-3, 4, shape)).float()

    for batch, length, vocab_size, context_length, width in [
        (1, 2, 3, 3, 2),
        (2, 2, 3, 4, 2),
        (2, 3, 4, 5, 4),
        (3, 6, 5, 6, 3),
        (4, 5, 9, 12, 6),
    ]:
        ids = torch.tensor(rng.integers(vocab_size, size=(batch, length)))
        rows = vocab_size, context_length, vocab_size
        yield ids, *(matrix(n_rows, width) for n_rows in rows)


EXERCISES = [
    Exercise(
        "pick_next_ids",
        pick_next_ids,
        logit_batches,
        (
            Mistake(
                lambda logits: logits.argmax(dim=-1),
                "this picks a token at every position. Only the last one is needed.",
                "你在每个位置都选了一个词元，其实只需要最后一个位置。",
            ),
            Mistake(
                lambda logits: logits[:, 0].argmax(dim=-1),
                "this reads the first position, which predicts the second token.",
                "你取的是第一个位置，它预测的是第二个词元。",
            ),
            Mistake(
                lambda logits: logits[-1].argmax(dim=-1),
                "logits[-1] is the last sentence. The last position is logits[:, -1].",
                "logits[-1] 是最后一句话，最后一个位置应该写成 logits[:, -1]。",
            ),
            Mistake(
                lambda logits: logits[:, -1].max(dim=-1).values,
                "these are the best scores. Return their indices, with argmax.",
                "这是最高的分数本身，应该用 argmax 返回它的下标。",
            ),
            Mistake(
                lambda logits: logits[:, -1].argmax(),
                "without dim, argmax searches the whole batch as one long list.",
                "不指定 dim，argmax 会把整个批次摊平了再找。",
            ),
            Mistake(
                lambda logits: logits[:, -1].argmax(dim=0),
                "dim=0 compares the sentences. The vocabulary is the last axis.",
                "dim=0 是在各个句子之间比较，词表在最后一个轴上。",
            ),
            Mistake(
                lambda logits: logits[0, -1].argmax(),
                "this answers for the first sentence alone. Keep them all with `:`.",
                "你只算了第一句话，批次这一维应该用 : 全部保留。",
            ),
        ),
    ),
    Exercise(
        "dummy_forward",
        dummy_forward,
        ids_and_matrices,
        (
            Mistake(
                lambda ids, tokens, positions, head: tokens[ids] @ head.T,
                "the position vectors were never added.",
                "忘了加位置向量。",
            ),
            Mistake(
                lambda ids, tokens, positions, head: (
                    (tokens[ids] + positions[ids]) @ head.T
                ),
                "the position table is looked up by token id. Use 0, 1, 2, ...",
                "你用词元 ID 去查位置表了，应该用 0、1、2……",
            ),
            Mistake(
                lambda ids, tokens, positions, head: (tokens[ids] + positions) @ head.T,
                "the whole position table is added. Take its first T rows.",
                "你加上了整张位置表，应该只取前 T 行。",
            ),
            Mistake(
                lambda ids, tokens, positions, head: (
                    (tokens[ids] + positions[: len(ids)]) @ head.T
                ),
                "len(ids) is the number of sentences, B. T is ids.shape[1].",
                "len(ids) 是句子数 B，T 应该是 ids.shape[1]。",
            ),
            Mistake(
                lambda ids, tokens, positions, head: dummy_forward(
                    ids, tokens, positions, head.T
                ),
                "the head has one row for each token, so multiply by its transpose.",
                "输出头的每一行对应一个词元，所以要乘它的转置。",
            ),
            Mistake(
                lambda *arguments: dummy_forward(*arguments).softmax(dim=-1),
                "these are probabilities. The model returns logits, with no softmax.",
                "这是概率。模型返回的是 logits，不做 softmax。",
            ),
        ),
        rules=(
            Rule(
                "use indexing and arithmetic alone",
                "只能用索引和算术运算",
                calls_any("embedding", "linear", "dropout"),
            ),
        ),
    ),
]
