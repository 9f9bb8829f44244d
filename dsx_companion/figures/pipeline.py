"""The map of the book: the road from a text to its next token."""

from dsx_companion.figures.palette import BLUE, GREEN, GREY, ORANGE, PURPLE, RED
from dsx_companion.figures.picture import Picture
from dsx_companion.figures.sketch import Point, Sketch
from dsx_companion.figures.style import styled
from dsx_companion.language import tr

_BOX = (26, 12)
# Each stage's centre and colour. The road winds right, left and right again.
_STAGES: dict[str, tuple[Point, str]] = {
    "text": ((18, 7), BLUE),
    "tokens": ((52, 7), BLUE),
    "ids": ((86, 7), BLUE),
    "token_vectors": ((86, 25), BLUE),
    "position_vectors": ((18, 25), ORANGE),
    "input_embeddings": ((52, 25), GREEN),
    "decoder": ((86, 46), PURPLE),
    "logits": ((52, 46), RED),
    "next_token": ((18, 46), RED),
}


@styled
def draw_pipeline(*lit: str) -> Picture:
    """The diagram from text to next token, with the named stages highlighted.

    The stages are `text`, `tokens`, `ids`, `token_vectors`, `position_vectors`,
    `input_embeddings`, `decoder`, `logits` and `next_token`.
    If none is named, all are drawn in colour.
    """
    for stage in lit:
        if str(stage) not in _STAGES:
            raise ValueError(f"no stage {stage!r}; choose from {', '.join(_STAGES)}")

    sketch, captions = Sketch(height=53), _captions()
    for stage, ((x, y), colour) in _STAGES.items():
        name, example = captions[stage]
        shade = colour if stage in lit or not lit else GREY
        sketch.box((x, y), _BOX, colour=shade, strong=stage in lit)
        sketch.text((x, y - 2.3), name, size=12)
        sketch.text((x, y + 2.7), example, size=10.5)
    _connect(sketch)

    alt = tr("The pipeline: ", "流水线：") + " → ".join(n for n, _ in captions.values())
    if lit:
        alt += tr(". Highlighted: ", "。高亮：") + ", ".join(
            captions[s][0] for s in lit
        )
    return sketch.picture(alt)


def _captions() -> dict[str, tuple[str, str]]:
    return {
        "text": (tr("Text", "文本"), "Every effort moves"),
        "tokens": (tr("Tokens", "词元"), "Every | effort | moves"),
        "ids": (tr("Ids", "词元 ID"), "6109  3626  6100"),
        "token_vectors": (
            tr("Token vectors", "词元向量"),
            tr("what each token is", "每个词元是什么"),
        ),
        "position_vectors": (
            tr("Position vectors", "位置向量"),
            tr("where it stands", "它排在第几位"),
        ),
        "input_embeddings": (
            tr("Input embeddings", "输入嵌入"),
            tr("token + position", "词元 + 位置"),
        ),
        "decoder": (tr("Decoder", "解码器"), tr("reads the context", "理解上下文")),
        "logits": (tr("Logits", "logits"), tr("a score per token", "给候选词元打分")),
        "next_token": (tr("Next token", "下一个词元"), "you"),
    }


def _connect(sketch: Sketch) -> None:
    for y, start, end in [
        (7, 31, 39),
        (7, 65, 73),
        (25, 31, 39),
        (25, 73, 65),
        (46, 73, 65),
        (46, 39, 31),
    ]:
        sketch.arrow((start, y), (end, y))
    sketch.arrow((86, 13), (86, 19))
    sketch.line((52, 31), (52, 35), (86, 35))
    sketch.arrow((86, 34.8), (86, 40))
    # The next token joins the text, and the road begins again.
    sketch.line((5, 46), (1, 46), (1, 7), dashed=True)
    sketch.arrow((1, 7), (5, 7))
