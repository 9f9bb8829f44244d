"""Chapter 16."""

import math
from collections.abc import Callable, Iterator

import numpy as np
import torch
from torch import Tensor

from dsx_companion.core.rope import rope_frequencies
from dsx_companion.embeddings.rope_scaling import RopeScaling
from dsx_companion.exercises.exercise import Arguments, Exercise, Mistake
from dsx_companion.exercises.rules import NO_LOOP


def pairs_where(test: Callable[[Tensor, Tensor], Tensor]) -> Callable[..., list[int]]:
    """Lists the pairs that pass a test of the angles `seen` and `reached`."""

    def pairs(before: Tensor, after: Tensor, trained: int, tested: int) -> list[int]:
        return test(trained * before, tested * after).nonzero()[:, 0].tolist()

    return pairs


pairs_at_risk = pairs_where(lambda seen, reached: (seen < math.tau) & (reached > seen))


def pairs_and_lengths(rng: np.random.Generator) -> Iterator[Arguments]:
    # Powers of two, so that rounding cannot decide a tie.
    before = torch.tensor([1, 1 / 4, 1 / 16, 1 / 64])
    for slower in ([1, 1, 1, 1], [4, 4, 4, 4], [1, 1, 2, 4]):
        yield before, before / torch.tensor(slower), 16, 64
    before = 0.5 ** torch.arange(8.0)
    for _ in range(8):
        trained = 2 ** int(rng.integers(3, 8))
        after = before / torch.tensor(2 ** rng.integers(0, 4, 8))
        yield before, after, trained, trained * int(rng.choice([2, 4, 8]))


def bases_and_factors(rng: np.random.Generator) -> Iterator[Arguments]:
    yield 100.0, 4, 2.0
    yield 10_000.0, 16, 4.0
    for _ in range(6):
        base, factor = 10.0 ** rng.integers(2, 5), float(rng.integers(2, 9))
        yield float(base), 2 ** int(rng.integers(3, 8)), factor


def llama3_frequencies(frequencies: Tensor, settings: dict[str, float]) -> Tensor:
    scaling = RopeScaling(
        "llama3",
        settings["factor"],
        int(settings["original_max_position_embeddings"]),
        settings["low_freq_factor"],
        settings["high_freq_factor"],
    )
    return scaling.scaled(frequencies, 0, torch.zeros(1, 1))  # it needs no base


def blended(
    mix: Callable[[Tensor, float, Tensor], Tensor], turn: float = math.tau
) -> Callable[[Tensor, dict[str, float]], Tensor]:
    """Llama 3's bands, with `mix(frequencies, factor, share)` given a raw share."""

    def bands(frequencies: Tensor, settings: dict[str, float]) -> Tensor:
        low, high = settings["low_freq_factor"], settings["high_freq_factor"]
        turns = settings["original_max_position_embeddings"] * frequencies / turn
        return mix(frequencies, settings["factor"], (high - turns) / (high - low))

    return bands


def frequencies_and_settings(rng: np.random.Generator) -> Iterator[Arguments]:
    for width in (8, 12, 16, 16, 24):
        low = float(rng.choice([0.5, 1, 2]))
        settings = {
            "factor": float(rng.choice([2, 4, 8])),
            "low_freq_factor": low,
            "high_freq_factor": low * int(rng.integers(3, 6)),
            "original_max_position_embeddings": int(rng.choice([64, 128])),
        }
        yield rope_frequencies(width, 256), settings


EXERCISES = [
    Exercise(
        "pairs_at_risk",
        pairs_at_risk,
        pairs_and_lengths,
        (
            Mistake(
                pairs_where(lambda seen, reached: reached > seen),
                "this includes pairs that completed a full turn in training. They "
                "have already seen every angle.",
                "训练时转满过一圈的维度对也算进来了，可它们什么角度都见过。",
            ),
            Mistake(
                pairs_where(lambda seen, reached: seen < math.tau),
                "these are all the low-frequency pairs, even those that the scaling "
                "keeps within the trained angles.",
                "这是全部的低频维度对，连缩放之后不会遇到新角度的也在里面。",
            ),
            Mistake(
                pairs_where(
                    lambda seen, reached: (seen < math.tau) & (reached >= seen)
                ),
                "a pair whose largest angle is the same as in training meets no new "
                "angle.",
                "恰好停在训练时终点上的维度对，并没有遇到新角度。",
            ),
            Mistake(
                pairs_where(lambda seen, reached: (seen < 1) & (reached > seen)),
                "length times frequency is in radians, and a full turn is 2π of them.",
                "长度乘以频率得到的是弧度，一整圈是 2π。",
            ),
            Mistake(
                pairs_where(
                    lambda seen, reached: (seen < math.tau) & (reached >= math.tau)
                ),
                "a pair need not complete a turn to meet a new angle. Passing the "
                "largest angle of training is enough.",
                "不必转满一圈才算遇到新角度，超过训练时的最大角度就算。",
            ),
        ),
    ),
    Exercise(
        "ntk_base",
        lambda base, width, factor: base * factor ** (width / (width - 2)),
        bases_and_factors,
        (
            Mistake(
                lambda base, width, factor: base * factor,
                "the last frequency falls too little: its exponent is just under 1.",
                "这样最后一对的频率降得不够：它的指数比 1 略小。",
            ),
            Mistake(
                lambda base, width, factor: base * factor ** ((width - 2) / width),
                "the exponent's fraction is upside down. It must cancel the exponent "
                "in the last pair's frequency.",
                "指数写倒了，它应当抵消最后一对自己的指数。",
            ),
            Mistake(
                lambda base, width, factor: base * factor ** (width / (width - 1)),
                "there are `width / 2` pairs, so the last one's 2i is `width - 2`.",
                "维度共有 `width / 2` 对，最后一对的 2i 是 `width - 2`。",
            ),
            Mistake(
                lambda base, width, factor: (base * factor) ** (width / (width - 2)),
                "the old base was raised to the power too. Only the factor should be.",
                "原来的底数也被乘方了，该乘方的只有倍数。",
            ),
            Mistake(
                lambda base, width, factor: base / factor ** (width / (width - 2)),
                "this makes the base smaller, which raises the frequencies. It should "
                "be larger.",
                "这样底数变小了，频率反而更高。底数应该变大。",
            ),
        ),
    ),
    Exercise(
        "llama3_frequencies",
        llama3_frequencies,
        frequencies_and_settings,
        (
            Mistake(
                blended(lambda f, factor, share: f.lerp(f / factor, share)),
                "the blending continues outside the middle band. Keep the share "
                "between 0 and 1.",
                "过渡延伸到了区间之外，比例要限制在 0 和 1 之间。",
            ),
            Mistake(
                blended(lambda f, factor, s: (f / factor).lerp(f, s.clamp(0, 1))),
                "this lowers the high frequencies and keeps the low ones.",
                "弄反了：调低的是高频，低频却没动。",
            ),
            Mistake(
                blended(lambda f, factor, s: f / (1 + (factor - 1) * s.clamp(0, 1))),
                "the two ends are right, but the middle band blends wavelengths. "
                "Blend the frequencies.",
                "两头都对，但中间一段混合的是波长，应该混合频率。",
            ),
            Mistake(
                blended(lambda f, factor, s: f.lerp(f / factor, s.clamp(0, 1)), turn=1),
                "the bands are measured in turns, and these are radians. Divide by 2π.",
                "分段看的是圈数，你用的是弧度，要除以 2π。",
            ),
            Mistake(
                blended(lambda f, factor, share: f.where(share < 1, f / factor)),
                "the middle band is left as it was. It should be lowered in part.",
                "中间一段原样没动，它们应该调低一部分。",
            ),
        ),
        rules=(NO_LOOP,),
    ),
]
