"""What `finetune` learns from: a text, or conversations. A test is held out."""

from collections.abc import Iterable, Mapping
from typing import Any

from dsx_companion.files.read import TextFile
from dsx_companion.files.records import ROLES, RecordReader
from dsx_companion.files.tables import CSV_SUFFIXES, csv_columns, other_columns
from dsx_companion.language import tr
from dsx_companion.model.gpt import GPT
from dsx_companion.text.chat_template import checked_messages
from dsx_companion.text.splitting import END_OF_TEXT
from dsx_companion.text.tokenizer import BaseTokenizer
from dsx_companion.training.conversations import Chat, Conversations
from dsx_companion.training.data import checked_text, encode_parts, held_out_start
from dsx_companion.training.recipe import TUNING, Recipe
from dsx_companion.training.scoring import text_bits
from dsx_companion.training.tasks import Windows


class Prose:
    """A text. The model is scored on every token, and never sees the held-out part."""

    context, n_passes, max_scored = TUNING.context, 3, 8192
    pairs: list[tuple[str, str]] = []  # of a question and its answer

    def __init__(self, text: str, test: "Prose | None" = None) -> None:
        self.text: str = text + (test.text if test else "")
        self.cut = len(text) if test else held_out_start(text)
        self.notes: list[str] = []

    def divide(self, tokenizer: BaseTokenizer, recipe: Recipe, max_scored: int) -> None:
        """Choose the held-out passages, which are the same for any tokenizer."""
        self.training_text, held_out = self.text[: self.cut], self.text[self.cut :]
        sample = held_out[:20_000]
        per_token = max(1, len(sample)) / max(1, len(tokenizer.encode(sample)))
        length = max(1, int(recipe.context * per_token))
        passages = [
            document[start : start + length]
            for document in held_out.split(END_OF_TEXT)
            for start in range(0, len(document), length)
        ]
        self.passages = passages[:: 1 + int(len(held_out) / per_token / max_scored)]

    def task(self, model: GPT, tokenizer: BaseTokenizer, recipe: Recipe) -> Windows:
        ends = model.config.stop_ids
        ids = encode_parts(self.text, tokenizer, recipe.context, ends, self.cut)
        return Windows(ids, recipe)

    def bits(self, model: GPT, tokenizer: BaseTokenizer) -> float:
        return text_bits(model, tokenizer, self.passages)

    def prompts(self, tokenizer: BaseTokenizer) -> dict[str, list[int]]:
        return {}

    def n_tokens(self, tokenizer: BaseTokenizer) -> int:
        """The number of tokens in the first 200,000 characters of the held-out text."""
        held_out = self.text[len(self.training_text) :][:200_000]
        return len(tokenizer.encode_array(held_out.replace(END_OF_TEXT, "")))


def as_material(data: object, test: object) -> Prose | Conversations:
    """`data` and `test` are each a text, a `read_text` result, or conversations."""
    material = _material(data)
    match material, None if test is None else _material(test):
        case _, None:
            return material
        case Prose(text=text), Prose() as prose:
            return Prose(text, prose)
        case Conversations(chats=chats), Conversations() as conversations:
            return Conversations(chats, conversations, material.notes)
    raise ValueError("the data and the test must both be text, or both conversations")


def _material(data: object) -> Prose | Conversations:
    if isinstance(data, TextFile):
        chats = [each for each in data.documents if each.messages]
        texts = [each for each in data.documents if not each.messages]
        tables = [each for each in texts if each.name.lower().endswith(CSV_SUFFIXES)]
        if tables and len(tables) == len(texts):
            more = " in its first row; to learn it as prose, rename it to end in .txt"
            raise other_columns(tables[0].name, csv_columns(tables[0].text)[0], more)
        if chats and texts:
            raise ValueError(
                f"{chats[0].name}, line {chats[0].line} is a conversation, and "
                f"{texts[0].name}, line {texts[0].line} is plain text: fine-tune on "
                "one kind, and then on the other"
            )
        if texts:
            return Prose(data.text)
        if all(len(each.messages or ()) == 1 for each in chats):
            raise ValueError(
                f"each record of {data.name} holds one message, so no answer has its "
                'question: put each whole conversation in one list of "messages"'
            )
        return Conversations(
            [
                Chat(f"{c.name}:{c.line}{c.record}", c.messages or [], c.tools)
                for c in chats
            ]
        )
    if isinstance(data, str):
        return Prose(checked_text(data))
    if not isinstance(data, Iterable) or isinstance(data, bytes | Mapping):
        raise ValueError(
            "data must be a text, a list of conversations or read_text(path), not "
            f"{type(data).__name__}"
        )
    reader = RecordReader()
    listed = [_chat(f"data[{n}]", record, reader) for n, record in enumerate(data)]
    unread = ", ".join(reader.unread)
    notes = [tr(f"Not read: {unread}.", f"未读取：{unread}。")] if unread else []
    return Conversations(listed, notes=notes)


def _chat(place: str, record: Any, reader: RecordReader) -> Chat:
    reader.place = f"{place} is not a conversation, as it"
    if isinstance(record, Mapping) and record.keys() == {"messages"}:
        record = record["messages"]
    if isinstance(record, Iterable) and not isinstance(record, str | Mapping):
        record = list(record)
    messages, tools = reader.conversation(record)
    # Plain messages are kept unchanged, so that a saved run's checksum still matches.
    if isinstance(record, list) and record and all(map(_is_plain, record)):
        messages = checked_messages(record)
    return Chat(place, messages, tools)


def _is_plain(message: Mapping[str, Any]) -> bool:
    has_text = len(message) == 2 and isinstance(message.get("content"), str)
    return has_text and message.get("role") in ROLES.values()
