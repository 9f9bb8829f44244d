"""The generation loop: run the model, sample a token, append it, and repeat."""

import inspect
import reprlib
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from os.path import commonprefix
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from dsx_companion._checks import checked_id, plain
from dsx_companion._torch import evaluating
from dsx_companion.fast.cores import sharing_cores
from dsx_companion.generation.sampling import Sampling
from dsx_companion.model.any_model import AnyModel
from dsx_companion.model.cache import KVCache, keep_rows, start_with

# What one batch may hold, so that any number of prompts runs in bounded memory.
MAX_ROWS, MAX_TOKENS, MAX_PADDING = 256, 16_384, 512
MIN_SHARED = 64  # tokens that a shared start must save, to be worth a pass of its own


def generate(
    model: nn.Module,
    prompts: Iterable[Iterable[int]],
    max_new_tokens: int,
    temperature: float = 1.0,
    top_k: int | None = None,
    top_p: float | None = None,
    stop_id: int | Iterable[int] | None = None,
    seed: int | None = None,
) -> list[list[int]]:
    """Continue each prompt, a list of ids of any length, and return each one's new ids.

    `model` is a `GPT`, or any module of your own from ids `(B, T)` to logits
    `(B, T, V)`. Your own module has no KV cache, so it reads all the ids again at each
    step. Give it a `context_length` attribute, unless it takes 1,024 tokens.

    A row ends after `max_new_tokens` ids, or at a `stop_id`, which is left out. That is
    one id or a list, and by default the model's own `config.stop_ids`. An empty prompt
    starts from the first of those, as a new document does.

    Temperature 0 is greedy; see `next_token_probs` for `top_k` and `top_p`. The model
    sees the last `context_length` ids, counted from position 0, with dropout off.

    With a `seed`, a prompt's sample does not depend on the other prompts, and repeats
    of it get different ones. Without, every call differs. No global generator is used.
    """
    sampling = Sampling(max_new_tokens, temperature, top_k, top_p, seed)
    rows = _start_rows(reader := AnyModel(model), prompts, stop_id, sampling)
    for _ in _write(reader, rows):
        pass
    return [row.ids[row.n_given :] for row in rows]


def stream_ids(
    model: nn.Module,
    prompt_ids: Iterable[int],
    max_new_tokens: int,
    temperature: float = 1.0,
    top_k: int | None = None,
    top_p: float | None = None,
    stop_id: int | Iterable[int] | None = None,
    seed: int | None = None,
    cache: KVCache | None = None,
    repetition_penalty: float = 1.0,
    penalize_prompt: bool = True,
) -> Iterator[int]:
    """`generate` for one prompt, yielding each id as soon as it is chosen.

    `tokenizer.stream(stream_ids(...))` turns the ids into whole characters.

    A `cache` that holds the start of the prompt saves reading that again, and is
    extended with what is read here. The last two options are as in `chat`.
    """
    penalty = repetition_penalty, penalize_prompt
    sampling = Sampling(max_new_tokens, temperature, top_k, top_p, seed, *penalty)
    [row] = _start_rows(reader := AnyModel(model), [prompt_ids], stop_id, sampling)
    if cache and cache.length >= len(row.ids):
        raise ValueError(
            f"the cache has read {cache.length} ids, and the prompt has {len(row.ids)}"
            ": pass the whole prompt, with at least one id that is new"
        )
    return _write(reader, [row], cache)


@dataclass
class Row:
    """One text as it grows: the prompt's `n_given` ids, then the new ones."""

    ids: list[int]
    n_given: int
    n_left: int
    stop_ids: set[int]
    sampling: Sampling
    generator: np.random.Generator

    def grow(self, logits: Tensor) -> list[int]:
        """Sample the next id. Return `[id]`, or `[]` if it is a stop id."""
        seen = self.ids if self.sampling.penalize_prompt else self.ids[self.n_given :]
        token = self.sampling.draw(logits, self.generator, seen)
        if token in self.stop_ids:
            self.n_left = 0
            return []
        self.ids.append(token)
        self.n_left -= 1
        return [token]


def _write(
    model: AnyModel, rows: list[Row], kept: KVCache | None = None
) -> Iterator[int]:
    """Generate all rows, yielding each new id with the model's mode restored."""
    with sharing_cores():
        yield from _loop(model, rows, kept)


def _loop(model: AnyModel, rows: list[Row], kept: KVCache | None) -> Iterator[int]:
    context, device = model.context_length, model.device
    options = {"last_only": True} if _takes(model, "last_only") else {}
    n_drawable, has_cache = model.vocab_size - model.spare_ids, _takes(model, "cache")
    parts = list(model.module.modules())

    def read(ids: list[list[int]], **cache: KVCache) -> Tensor:
        with evaluating(model.module, parts):
            logits = model.logits(torch.tensor(ids, device=device), **cache, **options)
        return logits[:, -1, :n_drawable]

    def fits(row: Row) -> bool:
        return row.n_left > 0 and len(row.ids) <= context and has_cache

    # While a text fits the context, the KV cache lets the model read only the new id.
    for batch in _batches(filter(fits, rows), context, MAX_PADDING):
        padding = [len(batch[0].ids) - len(row.ids) for row in batch]
        padded = torch.tensor(padding, device=device) if any(padding) else None
        cache = kept or KVCache(padded)
        if start := _shared_start(model, batch):
            read([start], cache=(first := KVCache()))
            start_with(cache, first, padding)
        unread = [
            ([0] * n + row.ids)[cache.length :]
            for n, row in zip(padding, batch, strict=True)
        ]
        while batch:
            n_read, all_logits = cache.length, read(unread, cache=cache)
            if cache.length == n_read:  # a subclass ignored the cache
                break
            for row, logits in zip(batch, all_logits, strict=True):
                yield from row.grow(logits)
            going = [place for place, row in enumerate(batch) if fits(row)]
            if 0 < len(going) < len(batch):
                keep_rows(cache, going)
            batch = [batch[place] for place in going]
            unread = [row.ids[-1:] for row in batch]

    # Once the window slides, every position changes and the oldest id drops out.
    # All cached keys and values are then stale, so each step reads the whole window.
    for batch in _batches(rows, context, max_padding=0):
        while batch := [row for row in batch if row.n_left]:
            windows = [row.ids[-context:] for row in batch]
            for row, logits in zip(batch, read(windows), strict=True):
                yield from row.grow(logits)


def _shared_start(model: AnyModel, batch: list[Row]) -> list[int]:
    """Ids that start every prompt, such as a system prompt's, to be read only once."""
    start = [*commonprefix([row.ids[:-1] for row in batch])]
    scaling = model.module.config.position_options.get("scaling")
    if isinstance(scaling, dict) and scaling.get("kind") == "dynamic":
        return []  # its frequencies, and so every key, depend on a prompt's length
    return start if len(start) * (len(batch) - 1) >= MIN_SHARED else []


def _takes(model: AnyModel, option: str) -> bool:
    """Whether the model is a `GPT` whose `forward` accepts the keyword `option`."""
    takes = inspect.signature(model.module.forward).parameters
    has_any = any(each.kind is each.VAR_KEYWORD for each in takes.values())
    return bool(model.config) and (option in takes or has_any)


def _batches(rows: Iterable[Row], context: int, max_padding: int) -> list[list[Row]]:
    """The unfinished rows, longest first, in batches of similar length."""
    batches: list[list[Row]] = []
    n_rows = width = padding = 0
    for row in sorted((r for r in rows if r.n_left), key=lambda r: -len(r.ids)):
        length = min(len(row.ids), context)
        padding += width - length
        if not batches or len(batches[-1]) >= n_rows or padding > max_padding:
            batches.append([])
            width, padding = length, 0
            n_rows = min(MAX_ROWS, MAX_TOKENS // min(context, length + row.n_left))
        batches[-1].append(row)
    return batches


def _start_rows(
    model: AnyModel, prompts: Any, stop_id: Any, sampling: Sampling
) -> list[Row]:
    """Check the arguments, and give each prompt a random generator of its own."""
    stops = model.stop_ids if stop_id is None else plain(stop_id)
    is_several = isinstance(stops, Iterable) and not isinstance(stops, str)
    stop_ids = set(_checked(stops if is_several else [stops], model, "stop_id"))

    rows = []
    copies: Counter[tuple[int, ...]] = Counter()
    for number, prompt in enumerate(
        _listed(prompts, "prompts", "a list of lists of ids")
    ):
        name = f"prompts[{number}]"
        ids = _checked(_listed(prompt, name, "a list of ids"), model, name)
        if not (ids := ids or [*model.stop_ids[:1]]):
            raise ValueError(f"{name} is empty; this model needs at least one id")
        copies[key := tuple(ids)] += 1
        generator = sampling.generator(copies[key], hash(key))  # ints hash repeatably
        n_left = int(sampling.max_new_tokens)
        rows.append(Row(ids, len(ids), n_left, stop_ids, sampling, generator))
    return rows


def _listed(value: Any, name: str, wanted: str) -> Iterable[Any]:
    items = plain(value)
    if isinstance(items, str | bytes) or not isinstance(items, Iterable):
        raise ValueError(
            f"{name} must be {wanted}, not {reprlib.repr(value)}; write "
            "generate(model, [ids], ...) or stream_ids(model, ids, ...), "
            "with ids = tokenizer.encode(text)"
        )
    return items


def _checked(ids: Iterable[Any], model: AnyModel, name: str) -> list[int]:
    try:
        return [checked_id(token, model.vocab_size) for token in ids]
    except ValueError as error:
        raise ValueError(f"{name}: {error}") from None
