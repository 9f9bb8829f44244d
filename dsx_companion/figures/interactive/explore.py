"""`explore`: a model that runs in the page if it can, or else a recorded pass of it."""

from collections.abc import Sequence
from typing import Any

from torch import nn

from dsx_companion._torch import usual_torch
from dsx_companion.checkpoints.saved_model import check_vocabulary
from dsx_companion.figures.interactive.board import N_ROWS, button_label
from dsx_companion.figures.interactive.gpt import runs_in_a_page
from dsx_companion.figures.interactive.live import live_figure
from dsx_companion.figures.interactive.recorded import recorded_figure
from dsx_companion.figures.interactive.widget import Widget, box_text
from dsx_companion.generation.generate import generate
from dsx_companion.model.any_model import AnyModel
from dsx_companion.text.bpe import Tokenizer
from dsx_companion.text.char import CharTokenizer
from dsx_companion.text.tokenizer import BaseTokenizer

MAX_TOKENS = 256  # of a recorded pass, whose size grows with their square
MAX_ANSWER = 32


@usual_torch()
def explore(
    model: Any,
    tokenizer: BaseTokenizer,
    text: str | Sequence[str] | None = None,
    *,
    chat: bool = False,
) -> Widget:
    """A figure of what `model` does with a text, from the tokens to the next one.

    Choose a token to see what each head attends to, and each block's guess. To show the
    figure, make this call the last line of a cell. `.save("page.html")` keeps it as an
    offline page. If `text` is a list, each text gets a button. Without `text`, the
    model writes a few tokens to start from.

    A small model runs in the page as you type, and the page holds its weights. That is
    a `GPT` of up to 15 million parameters, 8 blocks and 8 heads, with a `Tokenizer` or
    a `CharTokenizer`. Any other, such as GPT-2, SmolLM2 or your own `core` model, is
    shown as a recording of one forward pass over up to 256 tokens, with a map of all
    its heads.

    With `chat`, each text is a user's message. The pass is recorded, and covers the
    chat template and up to 32 tokens of the model's likeliest answer.
    """
    if not isinstance(tokenizer, BaseTokenizer):
        raise ValueError(f"expected a tokenizer, not {type(tokenizer).__name__}")
    runner = AnyModel(model := _unwrapped(model))
    check_vocabulary(runner.vocab_size - runner.spare_ids, tokenizer)
    if chat and text is None:
        raise ValueError("a chat needs a message: pass one as the text")
    given: Any = _own_words(runner, tokenizer) if text is None else text
    is_several = isinstance(given, list | tuple) and given
    texts = [box_text(each) for each in (given if is_several else [given])]
    can_run = not chat and runs_in_a_page(model)
    if can_run and isinstance(tokenizer, Tokenizer | CharTokenizer):
        return live_figure(model, tokenizer, texts)

    most = min(MAX_TOKENS, runner.context_length)
    passes = [ids_to_record(tokenizer, each, chat, most) for each in texts]
    for ids in passes if chat else []:
        if room := min(MAX_ANSWER, most - len(ids)):
            stops = [*runner.stop_ids, *tokenizer.chat_end_ids]
            ids += generate(model, [ids], room, temperature=0, stop_id=stops)[0]
    return recorded_figure(model, tokenizer, passes, [*map(button_label, texts)])


def ids_to_record(
    tokenizer: BaseTokenizer, text: str, chat: bool, most: int = MAX_TOKENS
) -> list[int]:
    """The ids that the model reads for `text`, if there are few enough to record."""
    if not text:
        raise ValueError("the text is empty, so there is no pass to record: give one")
    if chat:
        ids = tokenizer.encode_chat([{"role": "user", "content": text}])
    else:
        ids = [*tokenizer.start_ids, *tokenizer.encode(text)]
    if len(ids) > most:
        raise ValueError(
            f"the prompt is {len(ids):,} tokens, and a recorded pass of this model "
            f"takes up to {most}: shorten the text by {len(ids) - most:,} tokens"
        )
    return ids


def _unwrapped(model: nn.Module) -> Any:
    """The model itself, out of any `torch.compile` wrapper."""
    for module in model.modules() if isinstance(model, nn.Module) else ():
        if {"blocks", "norm", "head"} <= dict(module.named_children()).keys():
            return module
    raise ValueError(
        f"{type(model).__name__} cannot be explored: pass a model that load_model "
        "opened, or one that has .blocks, .norm and .head, as the book's GPT has"
    )


def _own_words(runner: AnyModel, tokenizer: BaseTokenizer) -> str:
    """Something like the model's training text, which we do not have."""
    newlines = (i for i in range(tokenizer.vocab_size) if tokenizer.decode([i]) == "\n")
    start = next(newlines, next(iter(runner.stop_ids), 0))
    [ids] = generate(runner.module, [[start]], N_ROWS - 1, temperature=0.7, seed=0)
    ids = [i for i in ids if i not in tokenizer.special_tokens.values()]
    return tokenizer.decode(ids).replace("\ufffd", "").strip()
