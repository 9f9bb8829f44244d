"""Conversations for `finetune`: which are learned, held out, cut short or left out."""

import copy
import dataclasses
import json
import warnings
from array import array
from collections import defaultdict
from collections.abc import Iterable
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from dsx_companion.language import tr
from dsx_companion.model.gpt import GPT
from dsx_companion.text.chat_template import PLAIN, ChatTemplate
from dsx_companion.text.splitting import END_OF_TEXT
from dsx_companion.text.tokenizer import BaseTokenizer
from dsx_companion.training.packing import Example
from dsx_companion.training.recipe import CHAT_CONTEXT, Recipe
from dsx_companion.training.scoring import answer_bits
from dsx_companion.training.tasks import Chats

N_SHOWN = 3  # held-out questions that are answered before and after
MAX_CHARACTERS = 2**18  # of a conversation: far more than the longest context holds


class Chat(NamedTuple):
    place: str
    messages: list[dict[str, Any]]
    tools: list[dict[str, Any]] | None = None

    @property
    def key(self) -> str:
        """A string that is equal for duplicates of one conversation."""
        return json.dumps([*self.messages, *(self.tools or ())])

    def shortened(self) -> "Chat":
        """A copy cut to `MAX_CHARACTERS`: encoding all of it could take gigabytes."""
        kept, room = [], MAX_CHARACTERS
        for message in self.messages:
            if room > 0:
                texts = message.keys() & {"content", "reasoning_content"}
                kept.append(message | {name: message[name][:room] for name in texts})
                room -= len(message["content"]) + 20
        return self._replace(messages=kept)

    def first_answer(self) -> int:
        """The index of the first trained answer to a user, or 0 if there is none."""
        for n, (question, answer) in enumerate(pairwise(self.messages), 1):
            is_exchange = (question["role"], answer["role"]) == ("user", "assistant")
            if is_exchange and answer.get("weight") != 0:
                return n
        return 0


class Conversations:
    """Conversations to train on. The loss counts only the answers' tokens."""

    context, n_passes, max_scored = CHAT_CONTEXT, 8, 32_768

    def __init__(
        self,
        chats: list[Chat],
        test: "Conversations | None" = None,
        notes: Iterable[str] = (),
    ) -> None:
        chats = chats + (test.chats if test else [])
        self.text = f"[{', '.join(chat.key for chat in chats)}]"
        self.chats: list[Chat] = [chat.shortened() for chat in chats]
        self.tests = {chat.key for chat in test.chats} if test else set()
        self.notes = list(notes)
        # Templates are slow, so each chat's example is kept, by tokenizer and chat.
        self._known: dict[BaseTokenizer, dict[str, Example]] = defaultdict(dict)

    def divide(self, tokenizer: BaseTokenizer, recipe: Recipe, max_scored: int) -> None:
        """Leave out what cannot be learned, and hold out a random tenth of the rest."""
        self.context, usable, n_tokens = recipe.context, [], 0
        news: dict[str, list[str]] = defaultdict(list)
        for chat in self.chats:
            try:
                length = self._length(tokenizer, chat, news)
            except ValueError as error:
                raise ValueError(f"{chat.place}: {error}") from None
            usable += [chat] if length else []
            n_tokens += length
        notes = [self._note(*item) for item in sorted(news.items())]

        # Duplicates go to the same side, or the model would train on its own test.
        kinds = list(dict.fromkeys(chat.key for chat in usable))
        if len(kinds) < 2:
            raise ValueError(
                "training needs two different conversations with an answer (the role "
                f'"assistant") in their first {self.context} tokens, and there are '
                f"{len(kinds)}: add more, or raise --context"
                + "".join(f". {n[:-1]}" for n in notes)
            )
        order = np.random.default_rng(recipe.seed).permutation(len(kinds))
        most = max_scored * len(usable) // n_tokens
        held = {kinds[i] for i in order[: max(1, min(len(kinds) // 10, most))]}
        if self.tests and not 0 < len(held := self.tests & {*kinds}) < len(kinds):
            raise ValueError(
                "the test needs a conversation with an answer, and the data needs one "
                "that is not in the test: name another file with --test"
            )
        self.train: list[Chat] = []
        held_out: dict[str, Chat] = {}
        for chat in usable:
            if chat.key in held:
                held_out.setdefault(chat.key, chat)
            else:
                self.train.append(chat)
        self.held_out = [*held_out.values()][: max(1, most)]
        self.pairs = [
            (chat.messages[n - 1]["content"], chat.messages[n]["content"])
            for chat in self.train
            if (n := chat.first_answer())
        ]
        self.training_text = "\n".join(
            m["content"] for c in self.train for m in c.messages
        )
        places = [chat.place for chat in held_out.values()]
        self.notes += [self._note(tr("Held out", "留出"), places), *notes]

    def _length(
        self, tokenizer: BaseTokenizer, chat: Chat, news: dict[str, list[str]]
    ) -> int:
        """The chat's length in tokens, or 0 if it is left out. Notes go in `news`."""

        def report(english: str, chinese: str) -> None:
            news[tr(english, chinese)].append(chat.place)

        limit, template = self.context, tokenizer.chat_template
        weights = [m.get("weight") for m in chat.messages if m["role"] == "assistant"]
        if weights and all(weight == 0 for weight in weights):
            report(
                "Left out, with no answer that is marked as good",
                "没有标为可用的回答，已跳过",
            )
            return 0
        ids, mask = _encoded(tokenizer, chat) if chat.messages else ([], [])
        lost = (
            template.dropped(chat.messages, False, chat.tools)
            if template and ids
            else []
        )
        names = ", ".join(map(repr, lost))
        # An answer makes no sense without the turns before it, or without its calls.
        if {*lost} - {"system", "reasoning", "tools", "name"}:
            report(
                f"Left out, since this model's chat template drops {names}",
                f"这个模型的对话模板会丢掉 {names}，已跳过",
            )
            return 0
        if not any(mask[1 : limit + 1]):
            report(
                f"Left out, with no answer in the first {limit} tokens",
                f"前 {limit} 个词元里没有回答，已跳过",
            )
            return 0
        if lost:
            report(
                f"Learned without {names}, which this model's chat template drops",
                f"这个模型的对话模板会丢掉 {names}，只学习其余部分",
            )
        if any(mask[limit + 1 :]):
            report(f"Cut short at {limit} tokens", f"在第 {limit} 个词元处截断")
        self._known[tokenizer][chat.key] = self._example(ids, mask)
        return len(ids)

    def _note(self, what: str, places: list[str]) -> str:
        named = "; ".join(places[:3]) + ("; …" if len(places) > 3 else "")
        return tr(
            f"{what}: {len(places):,} of {len(self.chats):,} conversations ({named}).",
            f"{what}：{len(self.chats):,} 段对话中的 {len(places):,} 段（{named}）。",
        )

    def _examples(self, tokenizer: BaseTokenizer, chats: list[Chat]) -> list[Example]:
        known = self._known[tokenizer]
        return [
            known.get(chat.key) or self._example(*_encoded(tokenizer, chat))
            for chat in chats
        ]

    def _example(self, ids: list[int], mask: list[bool]) -> Example:
        scored = bytes(mask[: self.context + 1]).rstrip(b"\0")
        return Example(array("i", ids[: len(scored)]), scored)

    def task(self, model: GPT, tokenizer: BaseTokenizer, recipe: Recipe) -> Chats:
        # A base model learns here to end an answer, and must then stop there.
        ends = dict.fromkeys([*model.config.stop_ids, *tokenizer.chat_end_ids])
        model.config = dataclasses.replace(model.config, stop_ids=tuple(ends))
        train, held_out = (
            self._examples(tokenizer, p) for p in (self.train, self.held_out)
        )
        return Chats(train, held_out, recipe)

    def bits(self, model: GPT, tokenizer: BaseTokenizer) -> float:
        return answer_bits(model, tokenizer, self._examples(tokenizer, self.held_out))

    def prompts(self, tokenizer: BaseTokenizer) -> dict[str, list[int]]:
        """A few held-out questions, each with the ids of its prompt."""
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # the notes say what the template drops
            return {
                chat.messages[n - 1]["content"][:200]: tokenizer.encode_chat(
                    chat.messages[:n], tools=chat.tools
                )
                for chat in self.held_out[:N_SHOWN]
                if (n := chat.first_answer())
            }

    def n_tokens(self, tokenizer: BaseTokenizer) -> int:
        """The number of tokens in the held-out conversations' messages."""
        said = (m["content"] for chat in self.held_out for m in chat.messages)
        return sum(len(tokenizer.encode(text)) for text in said)


def with_template(model: GPT, tokenizer: BaseTokenizer) -> BaseTokenizer:
    """The tokenizer; or, if it has no chat template, a copy with a plain one."""
    if tokenizer.chat_template:
        return tokenizer
    texts = {token_id: text for text, token_id in tokenizer.special_tokens.items()}
    ends = [*model.config.stop_ids, tokenizer.special_tokens.get(END_OF_TEXT, -1)]
    if not (end := next((texts[i] for i in ends if i in texts), None)):
        raise ValueError(
            "this model has no chat template, and no special token with which to end "
            "an answer: tune it on a text, or start from another model"
        )
    variables = {"eos_token": end}
    if start := "".join(texts.get(i, "") for i in tokenizer.start_ids):
        variables["bos_token"] = start
    tokenizer = copy.copy(tokenizer)
    tokenizer.chat_template = ChatTemplate(PLAIN, variables)
    return tokenizer


def _encoded(tokenizer: BaseTokenizer, chat: Chat) -> tuple[list[int], list[bool]]:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # the notes say what the template drops
        return tokenizer.encode_chat_with_mask(chat.messages, chat.tools)
