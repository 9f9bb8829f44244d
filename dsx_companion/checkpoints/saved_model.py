"""Saving a model with its tokenizer, and opening it again. Nothing is pickled."""

import dataclasses
import warnings
from collections.abc import Mapping
from functools import partial
from typing import Any

import safetensors.torch
from torch import Tensor, nn

from dsx_companion._checks import FilePath
from dsx_companion.checkpoints.manifest import (
    PLOT,
    RESUME,
    TOKENIZER,
    UNFINISHED,
    WEIGHTS,
    damaged,
)
from dsx_companion.checkpoints.store import Store, Writer
from dsx_companion.checkpoints.tokenizer_files import load_tokenizer
from dsx_companion.checkpoints.weights import blank, fill, stored_weights, write_tensors
from dsx_companion.embeddings.rope_scaling import RopeScaling
from dsx_companion.model.config import GPTConfig
from dsx_companion.model.gpt import GPT
from dsx_companion.model.vision_language import VisionLanguageModel
from dsx_companion.text.tokenizer import BaseTokenizer


def save_model(
    model: GPT, tokenizer: BaseTokenizer, folder: FilePath, overwrite: bool = False
) -> None:
    """Save a model and its tokenizer in `folder`, for `load_model` and `dsx generate`.

    A model that is already there is replaced only with `overwrite`, and still loads if
    the saving is interrupted. No other file in the folder is touched. A model whose
    layers no longer fit its config is refused, since it could not be loaded.
    """
    model = checked_model(model, tokenizer)
    check_loadable(model)
    store = Store(folder)
    store.check_vacant(overwrite)
    store.check_writable()
    config = dataclasses.asdict(model.config)
    store.commit({"config": config}, model_writers(model, tokenizer), (RESUME, PLOT))


def model_writers(model: GPT, tokenizer: BaseTokenizer) -> dict[str, Writer]:
    weights = partial(write_tensors, stored_weights(model))
    return {WEIGHTS: weights, TOKENIZER: tokenizer.save}


def read_latest(store: Store) -> tuple[GPT, BaseTokenizer]:
    """The folder's finished model, or else the unfinished run's, with a warning."""
    unfinished = not store.has_model and "run" in store.manifest
    try:
        loaded = read_model(store, unfinished)
    except (ValueError, FileNotFoundError):
        # A run that is still going may have just saved, and so moved the files.
        if (now := Store(store.path)).manifest == store.manifest:
            raise
        return read_latest(now)
    if unfinished:
        run = store.manifest["run"]
        warnings.warn(
            f"the run in {store.path} is unfinished, at step {run['steps_done']} of "
            f"{run['steps']}, so its text may be noise: `dsx train --resume` goes on",
            stacklevel=4,
        )
    return loaded


def read_model(store: Store, unfinished: bool) -> tuple[GPT, BaseTokenizer]:
    prefix = UNFINISHED if unfinished else ""
    tokenizer = load_tokenizer(store.checked_file(prefix + TOKENIZER))
    saved = safetensors.torch.load(store.checked_file(prefix + WEIGHTS).read_bytes())
    fields = store.manifest["run"] if unfinished else store.manifest
    try:
        config = GPTConfig(**fields["config"])
    except TypeError as error:
        raise ValueError(
            f"{store.path} has a config that this release does not know ({error}): "
            "upgrade dsx-companion"
        ) from None
    model = blank(GPT, config).to(saved["embedding.token.weight"].dtype)
    if name := _first_difference(_shapes(stored_weights(model)), _shapes(saved)):
        raise damaged(store.path, f"{name} does not fit the model's config")
    # Copies, since how a tensor is aligned in memory can change a product's rounding.
    return fill(model, {name: saved[name].clone() for name in saved}), tokenizer


def checked_model(model: Any, tokenizer: BaseTokenizer) -> GPT:
    """Unwrap any `torch.compile` wrapper, and check that the tokenizer fits."""
    config = getattr(model, "config", None)
    if not (isinstance(config, GPTConfig) and isinstance(tokenizer, BaseTokenizer)):
        raise ValueError(
            f"expected a GPT and its tokenizer, not {type(model).__name__} and "
            f"{type(tokenizer).__name__}. Weights of a class of your own go into the "
            "package's GPT, which has a GPTConfig, with load_state_dict"
        )
    check_vocabulary(config.vocab_size - config.spare_ids, tokenizer)
    return next(layer for layer in model.modules() if "config" in vars(layer))


def check_vocabulary(n_ids: int, tokenizer: BaseTokenizer) -> None:
    if tokenizer.vocab_size != n_ids:
        raise ValueError(
            f"the tokenizer has {tokenizer.vocab_size} ids and the model {n_ids}: pass "
            "the tokenizer that it was trained with, or count a table's padding in its "
            "config's spare_ids"
        )


def check_loadable(model: GPT) -> None:
    """Refuse a model that `load_model` could not rebuild from its config."""
    if isinstance(model, VisionLanguageModel):
        raise ValueError("a model that sees cannot be trained or saved: use smollm2")
    rebuilt, weights = blank(GPT, model.config), model.state_dict()
    name = _first_difference(_shapes(weights), _shapes(rebuilt.state_dict()))
    name = name or _first_difference(_outline(model), _outline(rebuilt))
    if not name and model.config.tie_weights:
        head, table = weights["head.weight"], weights["embedding.token.weight"]
        name = None if head.data_ptr() == table.data_ptr() else "head.weight"
    if name:
        raise ValueError(
            f"{name} does not fit the model's config, so load_model could not rebuild "
            "the model: make the change in its GPTConfig, or save its state_dict()"
        )


def _shapes(weights: Mapping[str, Tensor]) -> dict[str, object]:
    return {name: weight.shape for name, weight in weights.items()}


def _outline(model: GPT) -> dict[str, object]:
    """Each layer's class and settings. With the weights, these decide the logits."""
    return {
        name: (type(layer).__name__, _settings(layer))
        for name, layer in model.named_modules()
        if layer is not model and not isinstance(layer, nn.Dropout)
    }


def _settings(layer: nn.Module) -> dict[str, object]:
    """A layer's plain attributes, and any method that was replaced on this instance."""
    return {
        key: value
        for key, value in vars(layer).items()
        if key != "training" and key[0] != "_"
        if isinstance(value, str | int | float | RopeScaling)
        or hasattr(type(layer), key)
    }


def _first_difference(
    one: Mapping[str, object], other: Mapping[str, object]
) -> str | None:
    names = sorted({*one, *other})
    return next((name for name in names if one.get(name) != other.get(name)), None)
