"""The sizes, shapes and token labels that the live model and the recorded pass share.

Drawings are 100 units high. Each token has a lane, and a ribbon from one lane to
another is as thick as the attention that it stands for.
"""

import math
from typing import Any

from dsx_companion.figures.interactive.labels import percent, text_label, token_label
from dsx_companion.text.tokenizer import BaseTokenizer

N_ROWS, MIN_LANES, N_BARS, N_CELLS, N_DIALS = 12, 7, 8, 8, 4
STREAM = 28  # how thick all of a block's heads are together
THREAD = 1.6  # the same, for the tokens that are not chosen
SPILL = 3  # how far ribbons may pass the drawing's top or bottom
SPREAD = 36  # the height that the next tokens share by chance; the rest, equally
LONGEST_LABEL = 14
SIZES = {
    "rows": N_ROWS,
    "min_lanes": MIN_LANES,
    "bars": N_BARS,
    "cells": N_CELLS,
    "dials": N_DIALS,
    "stream": STREAM,
    "thread": THREAD,
    "spill": SPILL,
    "spread": SPREAD,
    "longest_label": LONGEST_LABEL,
}
View = dict[str, Any]


def ribbon(a: float, b: float, c: float, d: float) -> View:
    """The heights of its corners, clockwise from the top left."""
    return {"a": a, "b": b, "c": c, "d": d}


def grid(weights: list[list[float]], faintest: float = 0) -> str:
    """A square for each query and key, whose area is the weight."""
    return "".join(
        f"M{key + (1 - side) / 2:.3f} {query + (1 - side) / 2:.3f}"
        f"h{side:.3f}v{side:.3f}h-{side:.3f}z"
        for query, row in enumerate(weights)
        for key, side in enumerate(map(math.sqrt, row[: query + 1]))
        if row[key] >= faintest
    )


def fan_out(choices: list[View], centre: float, lane_height: float) -> View:
    """The chosen lane splits by the tokens' chances, and fans out to their rows."""
    shares = [choice["share"] for choice in choices]
    bars: list[View] = []
    source, row_top = centre - lane_height / 2, 0.0
    for choice in choices:
        size = choice["share"] / sum(shares)
        height = (100 - SPREAD) / len(choices) + SPREAD * size
        middle, half = row_top + height / 2, SPREAD * size * 0.55
        bars.append(
            choice
            | ribbon(source, middle - half, middle + half, source + lane_height * size)
            | {"size": size, "height": height, "was": [], "marked": False}
        )
        source, row_top = source + lane_height * size, row_top + height
    return {"bars": bars, "rest": percent(max(0, 1 - sum(shares)), len(bars) < N_BARS)}


def named(tokenizer: BaseTokenizer, token_id: int, part_of: str = "") -> View:
    label = shortened(token_label(tokenizer.token_bytes(token_id)), LONGEST_LABEL)
    # In widths of a Latin letter, so that the style can shrink a label to fit.
    length = sum(1 + (c >= "\u2e80") for c in label + part_of) + 2 * bool(part_of)
    spaced = label.startswith("␣") and label != "␣" and not part_of
    look = {"length": length, "spaced": spaced}
    return {"id": token_id, "label": label, "part_of": part_of, **look}


def button_label(text: str) -> str:
    return shortened(text_label(text).replace("␣", " "), 48)


def shortened(label: str, length: int) -> str:
    return label if len(label) <= length else label[: length - 1] + "…"
