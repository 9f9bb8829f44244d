"""Diagrams for chapter 1: text cut into tokens, and the merges that make a token."""

import re
from collections.abc import Iterator, Mapping, Sequence
from itertools import accumulate, cycle, pairwise

from matplotlib.font_manager import FontProperties
from matplotlib.textpath import text_to_path

from dsx_companion._checks import utf8
from dsx_companion.core.bpe import merge_pair, to_bytes
from dsx_companion.figures.interactive.labels import token_label
from dsx_companion.figures.palette import BLUE, GREEN, GREY, ORANGE, PURPLE
from dsx_companion.figures.picture import Picture
from dsx_companion.figures.sketch import Point, Sketch
from dsx_companion.figures.style import WIDTH, styled
from dsx_companion.language import tr
from dsx_companion.text.bpe import Tokenizer
from dsx_companion.text.tokenizer import BaseTokenizer

MAX_BYTES = 200
_BYTES_PER_LINE = 22
_CHIP_COLOURS = (BLUE, GREEN, PURPLE, ORANGE)


@styled
def draw_tokens(tokenizer: BaseTokenizer, text: str) -> Picture:
    """The characters, bytes, tokens and ids of a short `text`, one above another.

    A token that holds only part of a character is shown as U+FFFD. If the tokenizer
    changes the text, as by lowercasing it, the decoded text replaces the row of bytes.
    """
    data = _short_bytes(text, MAX_BYTES)
    ids = tokenizer.encode(text)
    pieces = [tokenizer.token_bytes(token_id) for token_id in ids]
    if b"".join(pieces) != data:
        return _draw_changed(tokenizer, text, ids)
    token_edges = [0, *accumulate(map(len, pieces))]
    letter_edges = [0, *accumulate(len(utf8(letter)) for letter in text)]
    lines = list(_lines(len(data), set(token_edges) & set(letter_edges)))
    cell = min(9, 87 / max(stop - start for start, stop in lines))
    sketch = Sketch(height=27 * len(lines) - 1)
    colours = dict(zip(dict.fromkeys(ids), cycle(_CHIP_COLOURS)))

    for line, (start, stop) in enumerate(lines):
        top = 27 * line
        names = tr("text bytes tokens ids", "字符 字节 词元 ID").split()
        for name, y in zip(names, (4, 10, 16.5, 23), strict=True):
            sketch.text((10.5, top + y), name, GREY, 11, align="right")
        for index, x, width in _spans(letter_edges, start, stop, cell):
            sketch.box((x, top + 4), (width, 5.5), _label(text[index]), GREY)
        for index, x, _ in _spans(range(len(data) + 1), start, stop, cell):
            sketch.text((x, top + 10), f"{data[index]:02x}", size=10)
        for index, x, width in _spans(token_edges, start, stop, cell):
            label = _label(tokenizer.decode([ids[index]]))
            colour = colours[ids[index]]
            sketch.box((x, top + 16.5), (width, 6.5), label, colour, strong=True)
            sketch.text((x, top + 23), str(ids[index]), size=10 if width < 6 else 12)
    return sketch.picture(
        tr(
            f"{text}: {len(text)} characters, {len(data)} bytes and the ids {ids}.",
            f"{text}：{len(text)} 个字符，{len(data)} 个字节，词元的 ID 是 {ids}。",
        )
    )


def _draw_changed(tokenizer: BaseTokenizer, text: str, ids: list[int]) -> Picture:
    """Tokens that do not line up with the bytes, between the text and its decoding."""
    back = tokenizer.decode(ids)
    parts = re.findall(
        "|".join([*map(re.escape, tokenizer.special_tokens), "(?s:.)"]), back
    )
    rows: list[tuple[str, list[tuple[str, int | None]]]] = [
        (tr("text", "字符"), [(_label(letter), None) for letter in text]),
        (tr("tokens", "词元"), [(_label(tokenizer.token_bytes(i)), i) for i in ids]),
        (tr("back", "解码"), [(_label(part), None) for part in parts]),
    ]
    laid_out, y = [], 4.0
    for name, chips in rows:
        step = 10.5 if chips and chips[0][1] is not None else 6.2
        widest = [max(label, str(i or 0), key=_text_width) for label, i in chips]
        places = flow_chips(widest, left=12.5, top=y, step=step)
        laid_out.append((name, y, zip(chips, places, strict=True)))
        y = (places[-1][0][1] if places else y) + step + 2

    sketch = Sketch(height=y - 4)
    colours = dict(zip(dict.fromkeys(ids), cycle(_CHIP_COLOURS)))
    for name, top, placed in laid_out:
        sketch.text((10.5, top), name, GREY, 11, align="right")
        for (label, token_id), ((x, y), width) in placed:
            colour = GREY if token_id is None else colours[token_id]
            sketch.box((x, y), (width, 5.4), label, colour, strong=colour != GREY)
            if token_id is not None:
                sketch.text((x, y + 5), str(token_id), size=10)
    return sketch.picture(
        tr(
            f"{text}: the ids {ids}, which decode to {back}",
            f"{text}：词元的 ID 是 {ids}，解码得到 {back}",
        )
    )


def flow_chips(
    labels: Sequence[str], left: float, top: float, step: float = 6.2
) -> list[tuple[Point, float]]:
    """The centre and width of a chip for each label, wrapping at the right edge."""
    places: list[tuple[Point, float]] = []
    x, y = left, top
    for label in labels:
        width = _text_width(label) + (2.4 if len(label) > 1 else 1.6)
        if x + width > 99.5 and places:
            x, y = left, y + step
        places.append(((x + width / 2, y), width))
        x += width + 0.6
    return places


@styled
def draw_cuts(cuts: Mapping[str, Sequence[str | bytes]]) -> Picture:
    """Several ways to cut a text: under each name, its pieces as a row of chips.

    Single characters are grey. A longer piece has the same colour wherever it occurs.
    """
    chips, headings, y = [], [], -4.0
    palette, colours = cycle(_CHIP_COLOURS), {}
    for name, pieces in cuts.items():
        headings.append((y + 7, name, len(pieces)))
        labels, y = list(map(_label, pieces)), y + 12.5
        places = flow_chips(labels, left=1, top=y)
        for label, (centre, width) in zip(labels, places, strict=True):
            if label not in colours:
                colours[label] = next(palette) if len(label) > 1 else GREY
            y = centre[1]
            chips.append((centre, (width, 5.2), label, colours[label], len(label) > 1))

    sketch = Sketch(height=y + 4)
    for top, name, count in headings:
        sketch.text((1, top), name, align="left")
        total = tr(f"{count} token{'s' * (count != 1)}", f"{count} 个词元")
        sketch.text((99, top), total, GREY, align="right")
    for chip in chips:
        sketch.box(*chip)
    rows = (f"{name}: {'|'.join(map(_label, cut))}." for name, cut in cuts.items())
    return sketch.picture(tr("The cuts. ", "各种切法。") + " ".join(rows))


@styled
def draw_merge_tree(tokenizer: Tokenizer, word: str) -> Picture:
    """How the merges, replayed in order, build one word's tokens from its bytes."""
    data = _short_bytes(word, _BYTES_PER_LINE)
    cell = min(12, 98 / len(data))
    tokens = to_bytes(word)
    levels = dict.fromkeys(pairwise(range(len(data) + 1)), 0)  # by span of bytes
    numbers = {}
    for number, pair in enumerate(tokenizer.merges, start=1):
        if pair in pairwise(tokens):
            tokens = merge_pair(tokens, pair)
            for start, stop in pairwise([0, *accumulate(map(len, tokens))]):
                if (start, stop) not in levels:
                    middle = start + len(pair[0])
                    below = max(levels[start, middle], levels[middle, stop])
                    levels[start, stop], numbers[start, stop] = below + 1, number

    final = set(pairwise([0, *accumulate(map(len, tokens))]))
    sketch = Sketch(height=10 * max(levels.values()) + 11)
    for span, level in levels.items():
        start, stop = span
        x, y = 50 + cell * (start + stop - len(data)) / 2, 10 * level + 5.5
        colour = BLUE if level else GREY
        size = (cell * (stop - start) - 0.8, 8.5)
        if span not in final:  # a stem, down to the token that takes this one in
            parent = min(
                below
                for (first, last), below in levels.items()
                if first <= start and stop <= last and below > level
            )
            sketch.line((x, y + 4.4), (x, 10 * parent + 1.1))
        sketch.box((x, y), size, colour=colour, strong=span in final)
        sketch.text((x, y - 1.7 * bool(level)), _label(data[start:stop]))
        if level:
            caption = tr(f"merge {numbers[span]}", f"第 {numbers[span]} 条")
            sketch.text((x, y + 2.1), caption, size=9.5)
    result = " | ".join(map(_label, tokens))
    return sketch.picture(
        tr(
            f"{len(numbers)} merges join the bytes of {word} into {result}.",
            f"{len(numbers)} 次合并把 {word} 的字节两两拼起来，得到 {result}。",
        )
    )


def _short_bytes(text: str, limit: int) -> bytes:
    data = utf8(text)
    if not 1 <= len(data) <= limit:
        raise ValueError(f"draw a text of 1 to {limit} bytes, not {len(data):,}")
    return data


def _label(piece: str | bytes) -> str:
    return token_label(piece if isinstance(piece, bytes) else utf8(piece))


def _text_width(label: str) -> float:
    """How wide a label is, in the units of a `Sketch`."""
    font = FontProperties(size=12)
    points, _, _ = text_to_path.get_text_width_height_descent(label, font, False)
    return 100 * points / (72 * WIDTH)


def _lines(n_bytes: int, good_breaks: set[int]) -> Iterator[tuple[int, int]]:
    """Spans of bytes that fit a line, and where possible cut no token or character."""
    start = 0
    while start < n_bytes:
        furthest = start + _BYTES_PER_LINE
        stop = max((b for b in good_breaks if start < b <= furthest), default=furthest)
        yield start, stop
        start = stop


def _spans(
    edges: Sequence[int], start: int, stop: int, cell: float
) -> Iterator[tuple[int, float, float]]:
    """The index, centre and width of each span between `edges` that shows on a line."""
    for index, (left, right) in enumerate(pairwise(edges)):
        left, right = max(left, start) - start, min(right, stop) - start
        if left < right:
            yield index, 12.3 + cell * (left + right) / 2, cell * (right - left) - 0.7
