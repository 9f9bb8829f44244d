"""A model that runs in the page, from typed text to the next token."""

import torch

from dsx_companion.figures.interactive import board, live_view
from dsx_companion.figures.interactive.board import button_label
from dsx_companion.figures.interactive.gpt import (
    count_parameters,
    pack_model,
    position_tables,
)
from dsx_companion.figures.interactive.labels import joins_spaces
from dsx_companion.figures.interactive.tokenizer import tokenizer_data
from dsx_companion.figures.interactive.widget import MAX_CHARACTERS, Widget
from dsx_companion.model.gpt import GPT
from dsx_companion.text.bpe import Tokenizer
from dsx_companion.text.char import CharTokenizer

_SCRIPTS = ["tokenizer.js", "labels.js", "undo.js", "patch.js", "gpt.js"]


def live_figure(
    model: GPT, tokenizer: Tokenizer | CharTokenizer, texts: list[str]
) -> Widget:
    """The box holds the first text. If there are several, each has a button."""
    config = model.config
    packed, twin = pack_model(model)
    settings = {
        "sizes": board.SIZES,
        "max_characters": MAX_CHARACTERS,
        "parameters": f"{count_parameters(config):,}",
        "vocabulary": f"{tokenizer.vocab_size:,}",
        "joins_spaces": joins_spaces(tokenizer),
        "adds": "add" in packed["positions"],
        "turns": "cos" in packed["positions"],
        "biases": "bias" in packed["positions"],
        "has_positions": bool(packed["positions"]),
        "gain": _gain(twin.embedding.token.weight),
        "position_gain": _gain(position_tables(twin).get("add", torch.ones(1))),
        **{
            name: getattr(config, name)
            for name in ("n_layers", "n_heads", "emb_dim", "context_length")
        },
    }
    examples = [{"text": t, "label": button_label(t)} for t in texts if texts[1:]]
    view = settings | {"text": texts[0], "examples": examples}
    view |= live_view.first_frame(twin, tokenizer, texts[0])
    data = {
        "settings": settings,
        "model": packed,
        "tokenizer": tokenizer_data(tokenizer),
    }
    return Widget("live", view, data, [*_SCRIPTS, "board.js", "live_view.js"])


def _gain(table: torch.Tensor) -> float:
    """From a number to its opacity, so that each table's typical number shows."""
    return 0.4 / (table.square().mean().sqrt().item() or 1)
