"""Chapter 6."""

from collections.abc import Iterator

import numpy as np

from dsx_companion.core.sampling import softmax
from dsx_companion.exercises.exercise import Arguments, Exercise, Mistake
from dsx_companion.generation.sampling import next_token_probs


def tempered_softmax(logits: np.ndarray, temperature: float) -> np.ndarray:
    return next_token_probs(logits, temperature)


def logits_and_temperatures(rng: np.random.Generator) -> Iterator[Arguments]:
    yield np.array([0.0, 1.0]), 1.0
    yield np.array([0.0, 1.0]), 0.5
    yield np.array([1000.0, 999.0]), 1.0
    yield np.array([10.0, 9.0]), 0.01
    yield np.array([1000.0, -1000.0]), 0.5  # too far apart for the mean to rescue
    for size in range(3, 9):
        yield rng.normal(0, 3, size).round(1), round(rng.uniform(0.2, 3), 1)


def overflowing_softmax(logits: np.ndarray, temperature: float) -> np.ndarray:
    weights = np.exp(logits / temperature)
    return weights / weights.sum()


def keep_top_p(probs: np.ndarray, p: float) -> np.ndarray:
    return next_token_probs(np.log(probs), top_p=p)


def distributions(rng: np.random.Generator) -> Iterator[Arguments]:
    yield np.array([0.6, 0.25, 0.15]), 0.7
    yield np.array([0.15, 0.6, 0.25]), 0.7
    yield np.array([0.375, 0.125, 0.5]), 0.875  # reaches p exactly, with no rounding
    for size in range(4, 12):
        probs = rng.dirichlet(np.ones(size))
        # Above the likeliest token, so that dropping one too many still leaves some.
        yield probs, rng.uniform(probs.max(), 1)


def rescaled(probs: np.ndarray) -> np.ndarray:
    return probs / probs.sum()


def drop_the_crossing_token(probs: np.ndarray, p: float) -> np.ndarray:
    order = np.argsort(-probs)
    probs[order[probs[order].cumsum() > p]] = 0
    return rescaled(probs)


def keep_the_least_likely(probs: np.ndarray, p: float) -> np.ndarray:
    order = np.argsort(probs)
    probs[order[probs[order].cumsum() - probs[order] >= p]] = 0
    return rescaled(probs)


def greedy_loop(
    table: np.ndarray, prompt: list[int], eos_id: int, max_new_tokens: int
) -> list[int]:
    """The new ids, where `table[i]` holds the logits that follow token `i`."""
    ids = list(prompt)
    for _ in range(max_new_tokens):
        next_id = int(table[ids[-1]].argmax())
        if next_id == eos_id:
            break
        ids.append(next_id)
    return ids[len(prompt) :]


def tables_and_prompts(rng: np.random.Generator) -> Iterator[Arguments]:
    for size in (3, 4, 5, 6):
        # The best tokens form one ring, so that [EOS] is always some steps ahead.
        ring = rng.permutation(size).tolist()
        table = rng.integers(0, 5, (size, size))
        table[ring, np.roll(ring, -1)] = 9
        for max_new_tokens in (size + 2, size - 2, 0):
            yield table, ring[:1], ring[-1], max_new_tokens
            yield table, ring[:2], ring[-1], max_new_tokens


def keep_eos(table: np.ndarray, prompt: list[int], eos: int, limit: int) -> list[int]:
    new_ids = greedy_loop(table, prompt, eos, limit)
    return [*new_ids, eos][:limit]


def never_append(
    table: np.ndarray, prompt: list[int], eos: int, limit: int
) -> list[int]:
    return greedy_loop(table, prompt, eos, 1) * limit


EXERCISES = [
    Exercise(
        "tempered_softmax",
        tempered_softmax,
        logits_and_temperatures,
        (
            Mistake(
                overflowing_softmax,
                "exp overflows on large logits. Subtract the largest one first.",
                "logits 较大时 exp 会溢出，应该先减去最大值。",
            ),
            Mistake(
                lambda logits, t: overflowing_softmax(logits - logits.mean(), t),
                "logits far above the mean still overflow. Subtract the largest one.",
                "减去平均值还不够，远高于平均值的 logits 仍会溢出，应该减去最大值。",
            ),
            Mistake(
                lambda logits, t: overflowing_softmax(logits / t - logits.max(), 1),
                "the largest logit is subtracted after dividing. Subtract it first.",
                "你先除以温度，再减去原来的最大值。应该先减，再除。",
            ),
            Mistake(
                lambda logits, t: overflowing_softmax(logits - logits.max() / t, 1),
                "only the largest logit is divided. Put the subtraction in "
                "parentheses.",
                "只有最大值除以了温度，减法外面少了括号。",
            ),
            Mistake(
                lambda logits, temperature: softmax(logits * temperature),
                "the logits are multiplied by the temperature. Divide them.",
                "logits 应该除以温度，你写成了乘。",
            ),
            Mistake(
                lambda logits, temperature: softmax(logits),
                "the temperature cancels out after exp. Divide the logits before exp.",
                "温度没起作用。要在 exp 之前除，之后再除就约掉了。",
            ),
            Mistake(
                lambda logits, temperature: softmax(logits) / temperature,
                "the temperature divides the probabilities. It must divide the logits.",
                "你用温度去除概率了，应该除的是 logits。",
            ),
        ),
    ),
    Exercise(
        "keep_top_p",
        keep_top_p,
        distributions,
        (
            Mistake(
                drop_the_crossing_token,
                "the token that crosses p was dropped. The rest fall short of p.",
                "让累计概率越过 p 的那个词元被丢掉了。少了它，剩下的凑不够 p。",
            ),
            Mistake(
                lambda probs, p: drop_the_crossing_token(probs, p - 1e-6),
                "the token that reaches p was dropped. Keep a token if the total of "
                "those before it is below p.",
                "让累计概率达到 p 的那个词元被丢掉了，应该看排在它之前的概率之和。",
            ),
            Mistake(
                lambda probs, p: keep_top_p(probs, p + 1e-6),
                "a total of exactly p is enough, so no further token is needed.",
                "累计概率恰好等于 p 就够了，不必再多留一个。",
            ),
            Mistake(
                keep_the_least_likely,
                "np.argsort puts the smallest first. Sort -probs instead.",
                "np.argsort 是从小到大排的，应该对 -probs 排序。",
            ),
            Mistake(
                lambda probs, p: probs * (keep_top_p(probs, p) > 0),
                "the right tokens are kept, but not rescaled to add up to 1.",
                "留下的词元是对的，但没有重新归一化，总和不是 1。",
            ),
            Mistake(
                lambda probs, p: np.sort(keep_top_p(probs, p))[::-1],
                "the result is still sorted. Put each probability back at its own id.",
                "结果还是排序后的顺序，应该把每个概率放回它自己的 ID 上。",
            ),
            Mistake(
                lambda probs, p: rescaled(probs * (probs.cumsum() - probs < p)),
                "the running total goes in order of id. Sort, likeliest first.",
                "你是按 ID 的顺序累加的，应该先按概率从大到小排序。",
            ),
        ),
    ),
    Exercise(
        "greedy_loop",
        greedy_loop,
        tables_and_prompts,
        (
            Mistake(
                keep_eos,
                "[EOS] is in the result. Test for it before you append.",
                "结果里带上了 [EOS]，应该先判断，再追加。",
            ),
            Mistake(
                lambda table, prompt, eos, limit: greedy_loop(table, prompt, -1, limit),
                "the loop does not stop at [EOS].",
                "遇到 [EOS] 时循环没有停下。",
            ),
            Mistake(
                lambda table, prompt, *rest: prompt + greedy_loop(table, prompt, *rest),
                "the prompt is in the result. Return the new ids alone.",
                "结果里带上了提示词，只需要返回新生成的 ID。",
            ),
            Mistake(
                lambda table, prompt, eos, limit: greedy_loop(
                    table, prompt, eos, limit - len(prompt)
                ),
                "the limit counts the prompt too. It is for new tokens alone.",
                "长度上限把提示词也算进去了，它只限制新生成的词元。",
            ),
            Mistake(
                lambda table, prompt, eos, limit: greedy_loop(
                    table, prompt, eos, limit + 1
                ),
                "the loop writes one token more than the limit.",
                "比长度上限多写了一个词元。",
            ),
            Mistake(
                lambda table, prompt, *rest: greedy_loop(table, prompt[:1], *rest),
                "this goes on from the prompt's first token. Start from its last.",
                "你是从提示词的第一个词元往下写的，应该从最后一个开始。",
            ),
            Mistake(
                never_append,
                "every step reads the prompt's last token. Feed the new token back in.",
                "每一步读的都是提示词的最后一个词元，应该把新词元接回输入。",
            ),
        ),
    ),
]
