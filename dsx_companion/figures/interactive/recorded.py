"""The figure for a recorded pass, and its first frame. `recorded.js` makes the rest."""

import math
from itertools import accumulate
from typing import Any

import numpy as np

from dsx_companion.figures.interactive import board
from dsx_companion.figures.interactive.board import View, named
from dsx_companion.figures.interactive.labels import (
    cut_characters,
    ends_in_a_lone_space,
    percent,
)
from dsx_companion.figures.interactive.recording import LEVELS, Recording, record
from dsx_companion.figures.interactive.widget import Widget
from dsx_companion.text.tokenizer import BaseTokenizer

N_STRONGEST = 5
FAINTEST = 0.02  # of the weights that a head's grid draws
SIZES = board.SIZES | {"strongest": N_STRONGEST, "faintest": FAINTEST}


def recorded_figure(
    model: Any, tokenizer: BaseTokenizer, texts: list[list[int]], labels: list[str]
) -> Widget:
    """A pass of `model` over each list of ids, behind a button with that label."""
    recordings = [record(model, ids, tokenizer.vocab_size) for ids in texts]
    n_layers, n_heads = recordings[0].levels.shape[:2]
    every = math.ceil(n_heads / 9)  # head numbers would touch if there were more
    settings = {
        "sizes": SIZES,
        "parameters": f"{sum(p.numel() for p in model.parameters()):,}",
        "n_layers": n_layers,
        "n_heads": n_heads,
        "head_numbers": [
            {"head": head, "span": min(every, n_heads - head)}
            for head in range(0, n_heads, every)
        ],
    }
    notes: list[View] = [
        {
            "label": label,
            "parts_of": _parts_of(tokenizer, ids),
            "lone_space": ends_in_a_lone_space(tokenizer, ids),
        }
        for ids, label in zip(texts, labels, strict=True)
    ]
    used = [np.r_[r.ids, r.candidates.ravel(), r.guesses.ravel()] for r in recordings]
    used_ids = np.unique(np.concatenate(used)).tolist()
    data = {
        "settings": settings,
        "weights": LEVELS.tolist(),
        "labels": {i: named(tokenizer, i)["label"] for i in used_ids},
        "passes": [r.as_data() | n for r, n in zip(recordings, notes, strict=True)],
    }
    examples = [
        {"number": n, "label": label, "chosen": n == 0}
        for n, label in enumerate(labels if labels[1:] else [])
    ]
    view = settings | notes[0] | {"examples": examples}
    view |= _first_frame(recordings[0], tokenizer, notes[0]["parts_of"])
    scripts = ["labels.js", "patch.js", "board.js"]
    return Widget("recorded", view, data, scripts, styles=["live.css"])


def _parts_of(tokenizer: BaseTokenizer, ids: list[int]) -> list[str]:
    """For each token, the characters of which it holds only some bytes."""
    pieces = [tokenizer.token_bytes(i) for i in ids]
    data, ends = b"".join(pieces), accumulate(map(len, pieces))
    if (
        data.decode(errors="ignore").encode() != data
    ):  # an answer cut off, or lost bytes
        return [""] * len(ids)
    return [
        cut_characters(data, end - len(piece), end) if piece else ""
        for piece, end in zip(pieces, ends, strict=True)
    ]


def _first_frame(
    recording: Recording, tokenizer: BaseTokenizer, parts_of: list[str]
) -> View:
    """The last token chosen, and the head that pushes its first candidate most."""
    last = len(recording.ids) - 1
    tokens = [
        named(tokenizer, i, part) | {"place": n, "chosen": n == last, "later": False}
        for n, (i, part) in enumerate(zip(recording.ids, parts_of, strict=True))
    ]
    choices = [
        named(tokenizer, i) | {"share": share, "chance": percent(share)}
        for i, share in zip(
            recording.candidates[last].tolist(),
            recording.chances[last, -1].tolist(),
            strict=True,
        )
    ]
    values = recording.pushes[last, 0] * recording.steps[last]
    ranking = np.argsort(-values, axis=None, kind="stable")[:N_STRONGEST].tolist()
    strongest = [divmod(place, values.shape[1]) for place in ranking]
    largest = np.abs(values).max() or 1

    def cell(layer: int, head: int) -> View:
        value = values[layer, head]
        return {
            "name": f"{layer}.{head}",
            "value": value / largest,
            "amount": f"{value:+.1f}".replace("-0.0", "+0.0"),
            "picked": (layer, head) == strongest[0],
        }

    def favourite(layer: int, head: int) -> View:
        weights = LEVELS[recording.levels[layer, head, last]]
        is_sink = np.isin(np.arange(last + 1), recording.sinks)
        key = int(np.where(is_sink, -1, weights).argmax())
        return tokens[key] | {"chance": percent(weights[key], not last, 0)}

    def block(layer: int) -> View:
        followed = float(recording.chances[last, layer, 0])
        rank = f"#{recording.ranks[last, layer, 0]}"
        return named(tokenizer, recording.guesses[last, layer]) | {
            "layer": layer,
            "cells": [cell(layer, head) for head in range(values.shape[1])],
            "chance": percent(recording.guess_chances[last, layer], decimals=0),
            "size": followed,
            "standing": rank if followed < 0.01 else percent(followed, decimals=0),
        }

    weights = LEVELS[recording.levels[strongest[0]]]
    lanes = _lanes(tokens, weights[last].tolist())
    lane_height = 100 / lanes["n_lanes"]
    view = board.fan_out(choices, (lanes["lane"] + 0.5) * lane_height, lane_height)
    view["bars"][0]["marked"] = True
    return {
        **view,
        **lanes,
        "followed": choices[:1],
        "first_choice": choices[:1],
        "rivals": choices[1:],
        "actual": [],
        "is_push": True,
        "largest": f"{largest:+.1f}",
        "blocks": [block(layer) for layer in range(len(values))],
        "strongest": [cell(*each) | favourite(*each) for each in strongest],
        "picked_name": cell(*strongest[0])["name"],
        "side": len(tokens),
        "row": last,
        "grid": board.grid(weights.tolist(), FAINTEST),
    }


def _lanes(tokens: list[View], weights: list[float]) -> View:
    """The last token and those that it attends to most. One lane has all the others."""
    last = len(tokens) - 1
    words = [
        token | {"fill": 0.45 * weight**0.5, "chance": percent(weight, not last, 0)}
        for token, weight in zip(tokens, weights, strict=True)
    ]
    heaviest = sorted(range(last), key=lambda key: -weights[key])
    shown = [*sorted(heaviest[: board.N_ROWS - 1]), last]
    n_others, shares = len(tokens) - len(shown), [weights[key] for key in shown]
    rest = sum(weights[key] for key in heaviest[board.N_ROWS - 1 :])
    shares = [rest] * bool(n_others) + shares
    n_lanes, lane = max(board.MIN_LANES, len(shares)), len(shares) - 1
    stream, centre = 0.6 * board.STREAM, (lane + 0.5) * 100 / n_lanes
    top = min(centre - stream / 2, 100 + board.SPILL - stream)
    ribbons, target = [], top
    for n, share in enumerate(shares):
        source, size = (n + 0.5) * 100 / n_lanes, share * stream
        half = min(size, 90 / n_lanes) / 2
        ribbons.append(
            board.ribbon(source - half, target, target + size, source + half)
        )
        target += size
    others = {"count": n_others, "chance": percent(rest, decimals=0)}
    return {
        "words": words,
        "keys": words,
        "rows": [words[key] for key in shown],
        "others": [others] * bool(n_others),
        "n_lanes": n_lanes,
        "lane": lane,
        "ribbons": ribbons,
        "funnel": [board.ribbon(top, centre, centre, target)],
    }
