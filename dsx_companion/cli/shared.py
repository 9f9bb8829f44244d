"""What the commands have in common."""

import argparse
import gc
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import TYPE_CHECKING, Any, TypeAlias

from dsx_companion.display import tell

if TYPE_CHECKING:
    from dsx_companion.model.gpt import GPT
    from dsx_companion.text.tokenizer import BaseTokenizer

Commands: TypeAlias = "argparse._SubParsersAction[argparse.ArgumentParser]"

QUOTING = "in quotes; if it starts with a dash, put it last, after --"


@contextmanager
def quick_start() -> Iterator[None]:
    """Hide what is made here from the garbage collector, now and at exit.

    Importing PyTorch makes many objects and no garbage: not searching them saves half
    a second.
    """
    gc.disable()
    try:
        yield
        gc.freeze()
    finally:
        gc.enable()


def add_sampling(
    command: argparse.ArgumentParser, max_new_tokens: str, temperature: str
) -> None:
    """The options of `generate`. The arguments tell this command's defaults."""
    add = command.add_argument
    add("--max-new-tokens", type=int, metavar="N", help=f"default: {max_new_tokens}")
    add(
        "--temperature",
        type=float,
        metavar="X",
        help="0 always takes the likeliest token; higher is more random "
        f"(default: {temperature})",
    )
    add("--top-k", type=int, metavar="K", help="sample from the K likeliest tokens")
    add(
        "--top-p",
        type=float,
        metavar="P",
        help="sample from the likeliest tokens whose probabilities add up to P",
    )
    add("--seed", type=int, metavar="N", help="the same seed gives the same text")


def sampling_of(options: argparse.Namespace) -> dict[str, Any]:
    """The sampling options that were given, as keywords for `stream_ids`."""
    names = ("max_new_tokens", "temperature", "top_k", "top_p", "seed")
    given = {n: getattr(options, n, None) for n in (*names, "repetition_penalty")}
    return {name: value for name, value in given.items() if value is not None}


@contextmanager
def _warnings_as_notes() -> Iterator[None]:
    with warnings.catch_warnings():
        warnings.showwarning = lambda message, *_, **__: tell(f"dsx: {message}")
        yield


@contextmanager
def generating(
    options: argparse.Namespace,
    check: "Callable[[BaseTokenizer], object]" = lambda tokenizer: None,
) -> "Iterator[tuple[GPT, BaseTokenizer]]":
    """`--model`, opened quickly. A mistake is named before the wait for its weights."""
    with quick_start(), _warnings_as_notes():
        from dsx_companion.checkpoints.load import load_after_check
        from dsx_companion.generation.sampling import Sampling

        replace(Sampling(0), **sampling_of(options))
        opened = load_after_check(options.model, check, copy=False, dtype="fastest")
    import torch

    # A little quicker than `no_grad`. `generate` leaves it to its caller, since no
    # tensor made under it, such as one that a hook keeps, can be trained on.
    with torch.inference_mode(), _warnings_as_notes():
        yield opened
