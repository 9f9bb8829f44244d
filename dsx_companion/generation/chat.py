"""Chat: write the conversation by the model's template, and continue that text."""

import warnings
from bisect import bisect_left
from collections.abc import Generator, Iterator, Sequence
from dataclasses import fields, replace
from typing import Any

import torch

from dsx_companion._checks import require
from dsx_companion._torch import evaluating
from dsx_companion.checkpoints.saved_model import checked_model
from dsx_companion.fast.cores import sharing_cores
from dsx_companion.generation.generate import stream_ids
from dsx_companion.generation.sampling import Sampling
from dsx_companion.model.cache import KVCache
from dsx_companion.model.gpt import GPT
from dsx_companion.model.vision_language import VisionLanguageModel
from dsx_companion.text.chat_template import Messages, checked_messages
from dsx_companion.text.tokenizer import BaseTokenizer

_LONGEST_TOKEN = 128  # characters: so a huge text is refused without being encoded
REPLY_TOKENS, THINKING_TOKENS = 256, 8192  # by default


def chat(
    model: GPT,
    tokenizer: BaseTokenizer,
    messages: Messages,
    max_new_tokens: int | None = None,
    **options: Any,
) -> str:
    """The model's reply to `messages`, such as `[{"role": "user", "content": "Hi"}]`.

    It ends at the model's own end token, when the context is full, or after
    `max_new_tokens`: 256, or 8,192 for a model that thinks first. Messages that alone
    overfill the context are an error.

    The reply is greedy, unless `options` has one of `generate`'s: `temperature`,
    `top_k`, `top_p` or `seed`. Then the temperature is 0.5 by default. A
    `repetition_penalty` above 1 makes each token of the prompt and the reply less
    likely to come again: it divides a positive logit, and multiplies a negative one.
    With `penalize_prompt=False`, only the reply's tokens count.
    Other options go to `encode_chat`, as `tools=[...]` or `enable_thinking=False`.

    For `load_model("smolvlm")`, a message may also have `"images": ["cat.jpg"]`: a list
    of files or Pillow images. Each is stretched to one square tile of 512 pixels.
    """
    checked_model(model, tokenizer)
    sampling, variables = _settings(tokenizer, max_new_tokens, options)
    listed = checked_messages(messages)
    ids = _prompt_ids(model, tokenizer, listed, variables)
    pictures = [picture for message in listed for picture in message.get("images", ())]
    new = list(_reply_ids(model, tokenizer, ids, sampling, KVCache(), pictures))
    if max_new_tokens is None and len(new) == sampling.max_new_tokens:
        cut = (
            f"the reply was cut off at {len(new)} tokens: pass a larger max_new_tokens"
        )
        warnings.warn(cut, stacklevel=2)
    return tokenizer.decode(new).removeprefix(_gap(model))


def _settings(
    tokenizer: BaseTokenizer, max_new_tokens: int | None, options: dict[str, Any]
) -> tuple[Sampling, dict[str, Any]]:
    """The options that choose tokens, and the rest, which are for the template."""
    names = options.keys() & {field.name for field in fields(Sampling)}
    sampling = {name: options.pop(name) for name in names}
    if max_new_tokens is None:
        thinks = getattr(tokenizer.chat_template, "thinks", False)
        thinks = thinks and options.get("enable_thinking", True)
        max_new_tokens = THINKING_TOKENS if thinks else REPLY_TOKENS
    return Sampling.for_chat(max_new_tokens, **sampling), options


def _prompt_ids(
    model: GPT, tokenizer: BaseTokenizer, messages: Messages, variables: dict[str, Any]
) -> list[int]:
    listed, context = checked_messages(messages), model.config.context_length
    size = max(len(message.get("content", "")) for message in listed)
    if size > _LONGEST_TOKEN * context:
        raise ValueError(
            f"a message has {size:,} characters, and this model's context holds "
            f"{context:,} tokens: shorten it"
        )
    shown = [message["images"] for message in listed if "images" in message]
    if not isinstance(model, VisionLanguageModel):
        if any(shown):
            raise ValueError('this model cannot see images: use load_model("smolvlm")')
        return tokenizer.encode_chat(listed, **variables)
    if any("image" in each for each in (*listed, variables)) or "images" in variables:
        raise ValueError('a picture goes in its message, as "images": ["cat.jpg"]')
    for images in shown:
        require("images", images, isinstance(images, list | tuple), "a list of files")
    return model.expand(tokenizer.encode_chat(listed, **variables))


def _gap(model: GPT) -> str:
    """SmolVLM writes the space after `Assistant:`, which is no part of its answer."""
    return " " if isinstance(model, VisionLanguageModel) else ""


def _reply_ids(
    model: GPT,
    tokenizer: BaseTokenizer,
    ids: list[int],
    sampling: Sampling,
    cache: KVCache,
    pictures: Sequence[Any],
) -> Iterator[int]:
    room = _room_after(ids, model)  # a sliding window would drop the system's words
    sampling = replace(sampling, max_new_tokens=min(sampling.max_new_tokens, room))
    unread = ids[cache.length :]
    if isinstance(model, VisionLanguageModel) and model.placeholder in unread:
        # Once the cache holds the pictures, all that follows is plain text.
        with sharing_cores(), evaluating(model):
            vectors = torch.cat([model.picture_vectors(each) for each in pictures])
            model.read_spliced(ids[:-1], vectors, cache)
    ends = [*model.config.stop_ids, *tokenizer.chat_end_ids]
    return stream_ids(model, ids, stop_id=ends, cache=cache, **vars(sampling))


def _room_after(ids: list[int], model: GPT) -> int:
    context = model.config.context_length
    if len(ids) >= context:
        raise ValueError(
            f"the prompt takes {len(ids):,} tokens, and this model's context holds "
            f"{context:,} with the reply: shorten it"
        )
    return context - len(ids)


class Conversation:
    """A chat of many turns, which reads no token twice and keeps within the context.

    After a reply, `was_cut` tells whether a limit ended it, and not the model.
    The `images` go with the oldest question that it remembers, so they stay in view.
    """

    def __init__(
        self,
        model: GPT,
        tokenizer: BaseTokenizer,
        system: str | None = None,
        max_new_tokens: int | None = None,
        images: Sequence[Any] = (),
        **options: Any,
    ) -> None:
        checked_model(model, tokenizer)
        self.model, self.tokenizer, self.images = model, tokenizer, images
        self.sampling, self.variables = _settings(tokenizer, max_new_tokens, options)
        self.system = [] if system is None else [{"role": "system", "content": system}]
        self.turns: list[dict[str, str]] = []  # questions and answers, by turns
        self.was_cut = False
        self._cache = KVCache()
        self._read: list[int] = []  # the cache holds the first `length` of these

    def make_room(self, question: str) -> int:
        """Forget the oldest exchanges if `question` needs their room. Say how many."""

        def length(n_forgotten: int) -> int:
            return len(self._prompt(self.turns[2 * n_forgotten :], question))

        context = self.model.config.context_length
        limit = context - max(1, min(self.sampling.max_new_tokens, context // 4))
        if length(0) <= limit:
            return 0
        _room_after(self._prompt([], question), self.model)
        # All that follows a forgotten turn is read again, so make room for several.
        counts = range(len(self.turns) // 2)
        count = bisect_left(counts, True, key=lambda n: length(n) <= 0.75 * limit)
        if counts and count == len(counts) and length(count - 1) <= limit:
            count -= 1  # but keep the latest, if it fits at all
        del self.turns[: 2 * count]
        return count

    def reply(self, question: str) -> Generator[str, None, None]:
        """Yield the answer as it is written. If it is stopped, what was said counts."""
        self.make_room(question)
        ids = self._prompt(self.turns, question)
        # A template may rewrite earlier turns, so compare ids, not messages. The last
        # id is read in any case, for its logits.
        pairs = enumerate(zip(self._read[: self._cache.length], ids[:-1], strict=False))
        shared = min(self._cache.length, len(ids) - 1)
        self._cache.length = next((i for i, (a, b) in pairs if a != b), shared)
        self._read = list(ids)

        def noted(new_ids: Iterator[int]) -> Iterator[int]:
            for token in new_ids:
                self._read.append(token)
                yield token

        answer, is_whole = "", False
        new = _reply_ids(
            self.model, self.tokenizer, ids, self.sampling, self._cache, self.images
        )
        try:
            for piece in self.tokenizer.stream(noted(new)):
                text = piece if answer else piece.removeprefix(_gap(self.model))
                answer += text
                yield text
            is_whole = True
        finally:
            most = min(self.sampling.max_new_tokens, _room_after(ids, self.model))
            self.was_cut = len(self._read) - len(ids) == most
            # A template removes old reasoning only if it was closed. Some open it too.
            written = self.tokenizer.decode(ids[-8:]) + answer
            _, opened, thought = written.partition("<think>")
            is_open = (
                opened and "</think>" not in thought and (self.was_cut or not is_whole)
            )
            if (answer or is_whole) and not is_open:
                self.turns.append({"role": "user", "content": question})
                self.turns.append({"role": "assistant", "content": answer})

    def _prompt(self, turns: list[dict[str, str]], question: str) -> list[int]:
        first, *rest = *turns, {"role": "user", "content": question}
        shown: dict[str, Any] = {"images": self.images} if self.images else {}
        messages = [*self.system, first | shown, *rest]
        return _prompt_ids(self.model, self.tokenizer, messages, self.variables)
