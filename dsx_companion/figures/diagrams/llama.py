"""Diagrams for chapter 14: Llama beside GPT-2, and its new parts."""

from collections.abc import Sequence

import torch.nn.functional as F
from torch import Tensor

from dsx_companion.figures.palette import BLUE, GREEN, GREY, ORANGE, PURPLE, RED
from dsx_companion.figures.picture import Picture
from dsx_companion.figures.sketch import Sketch
from dsx_companion.figures.style import styled
from dsx_companion.language import tr

# A step of a model: its height on the page, label, colour and number of the change.
_Step = tuple[float, str, str, int]


@styled
def draw_two_models() -> Picture:
    """GPT-2 and Llama side by side, with the five changes numbered."""
    sketch = Sketch(height=111)
    tokens = (10, tr("token vectors", "词元向量"), BLUE, 0)
    mix = (58, tr("attention", "注意力"), PURPLE, 0)
    gpt2 = [
        tokens,
        (19, tr("+ position vectors", "+ 位置向量"), ORANGE, 0),
        (32, "LayerNorm", GREY, 0),
        (41, tr("q, k, v for each head", "每个头各有 q、k、v"), PURPLE, 0),
        mix,
        (66, "+", GREEN, 0),
        (77, "LayerNorm", GREY, 0),
        (86, tr("GELU feed-forward", "GELU 前馈网络"), BLUE, 0),
        (94, "+", GREEN, 0),
    ]
    llama = [
        tokens,
        (32, "RMSNorm", GREY, 2),
        (41, tr("heads share k and v", "几个头共用 k、v"), PURPLE, 4),
        (49.5, tr("RoPE rotates q, k", "RoPE 旋转 q、k"), ORANGE, 1),
        mix,
        (66, "+", GREEN, 0),
        (77, "RMSNorm", GREY, 2),
        (86, tr("SwiGLU feed-forward", "SwiGLU 前馈网络"), BLUE, 3),
        (94, "+", GREEN, 0),
    ]
    _draw_model(sketch, 25, "GPT-2", gpt2)
    _draw_model(sketch, 74, "Llama", llama)
    sketch.text((25, 107), tr("layers have biases", "各层带偏置"))
    sketch.text((74, 107), tr("no biases", "不带偏置"))
    _number(sketch, 94, 107, 5)
    return sketch.picture(
        tr(
            "Two models with the same skeleton. Llama has 1, RoPE in place of position "
            "vectors; 2, RMSNorm; 3, SwiGLU; 4, shared keys and values; 5, no biases.",
            "两个骨架相同的模型。Llama 改了五处：1，用 RoPE 代替位置向量；2，RMSNorm；"
            "3，SwiGLU；4，共用键和值；5，不带偏置。",
        )
    )


def _draw_model(sketch: Sketch, x: float, name: str, steps: Sequence[_Step]) -> None:
    sketch.text((x, 3), name, size=14)
    left, right = x - 22, x + 24
    frame = [(left, 24), (right, 24), (right, 99.5), (left, 99.5), (left, 24)]
    sketch.line(*frame, dashed=True)
    sketch.text((right - 1, 97), tr("each block", "每个块"), GREY, 10, "right")
    ends = [y for y, *_ in steps[1:]] + [106]
    for (y, label, colour, change), end in zip(steps, ends, strict=True):
        width = 5.4 if label == "+" else 32
        sketch.box((x, y), (width, 5.4), label, colour, strong=bool(change))
        sketch.arrow((x, y + 2.6), (x, end - 2.6))
        if change:
            _number(sketch, x + 20, y, change)
    for start, end in [(26.2, 66), (71, 94)]:  # the residual stream
        sketch.line((x, start), (x - 19, start), (x - 19, end), colour=GREEN)
        sketch.arrow((x - 19.2, end), (x - 2.7, end), GREEN)


def _number(sketch: Sketch, x: float, y: float, number: int) -> None:
    sketch.box((x, y), (4.4, 4.4), str(number), RED, strong=True)


@styled
def draw_gate(gate: Tensor, up: Tensor) -> Picture:
    """SwiGLU's middle, for one token with four dimensions."""
    sketch, cell = Sketch(height=50), (10, 6)
    opened, passed = (  # adding 0 turns -0.0 into 0.0
        values.round(decimals=1) + 0 for values in (F.silu(gate), F.silu(gate) * up)
    )
    sketch.box((50, 4), (26, 6), tr("a token's x", "一个词元的 x"), GREY)
    for left, side, name, values, colour in [
        (3, -1, "gate", gate, PURPLE),
        (57, 1, "up", up, BLUE),
    ]:
        sketch.line((50 + 13 * side, 4), (left + 20, 4))
        sketch.arrow((left + 20, 3.8), (left + 20, 12))
        sketch.text((left + 20 + 7 * side, 8.5), name, colour)
        sketch.grid((left, 12), values, cell, colour)
    sketch.arrow((23, 18), (23, 26))
    sketch.text((16, 22), "SiLU", PURPLE)
    sketch.grid((3, 26), opened, cell, PURPLE)
    sketch.arrow((43, 29), (47, 29))
    sketch.line((77, 18), (77, 29))
    sketch.arrow((77.2, 29), (53, 29))
    sketch.box((50, 29), (6, 6), "×", GREEN, strong=True)
    sketch.arrow((50, 32), (50, 40))
    sketch.grid((30, 40), passed, cell, GREEN)
    sketch.text((72, 43), tr("what passes", "通过的部分"), GREEN, align="left")
    return sketch.picture(
        tr(
            "A token's vector becomes two, gate and up. The gate goes through SiLU "
            "and multiplies up, entry by entry. Where it is negative, little passes.",
            "一个词元的向量变成 gate 和 up 两个。gate 经过 SiLU 后与 up 逐维相乘，"
            "gate 为负的维度几乎通不过。",
        )
    )


@styled
def draw_groups(n_heads: int, n_key_heads: int) -> Picture:
    """Query heads on as many KV heads, on `n_key_heads`, and on one."""
    sketch, step = Sketch(height=83), 84 / n_heads
    kinds = [
        (n_heads, tr("multi-head, as in GPT-2", "多头注意力（如 GPT-2）")),
        (n_key_heads, tr("grouped-query, as in Llama", "分组查询注意力（如 Llama）")),
        (1, tr("multi-query", "多查询注意力")),
    ]
    for row, (n_keys, name) in enumerate(kinds):
        top, size, strong = 28 * row, n_heads // n_keys, row == 1
        sketch.text((1, top + 3), name, align="left")
        cached = tr(f"{n_keys} to cache", f"缓存 {n_keys} 份")
        sketch.text((98, top + 3), cached, ORANGE, align="right")
        sketch.text((12, top + 9.5), "q", BLUE, align="right")
        sketch.text((12, top + 21), "k, v", ORANGE, align="right")
        for key in range(n_keys):
            x = 15 + step * size * (key + 0.5)
            sketch.box((x, top + 21), (step - 2, 5.5), str(key), ORANGE, strong)
            for head in range(key * size, (key + 1) * size):
                at = 15 + step * (head + 0.5)
                sketch.box((at, top + 9.5), (step - 2, 5.5), str(head), BLUE, strong)
                sketch.line((at, top + 12.4), (x, top + 18.1))
    return sketch.picture(
        tr(
            f"{n_heads} query heads, three times: with a KV head each, with "
            f"neighbours sharing {n_key_heads} KV heads, and all sharing one.",
            f"{n_heads} 个查询头的三种接法：各有一个键值头；相邻的几个合用，"
            f"共 {n_key_heads} 个键值头；全部共用一个。",
        )
    )
