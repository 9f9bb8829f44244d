"""The documents in a file's text: its records, or its parts between markers."""

import json
import re
from bisect import bisect_left, bisect_right
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import chain
from pathlib import PurePath
from typing import Any

from dsx_companion.files.records import (
    CURE,
    OtherShape,
    RecordReader,
    is_conversation,
    is_message,
)
from dsx_companion.files.tables import CSV_SUFFIXES, csv_columns, csv_records

END_OF_TEXT = "<|endoftext|>"  # stands between two documents
JSON_SUFFIXES = (".json", ".jsonl", ".ndjson", ".parquet")  # Parquet is read as JSON

SPACE = re.compile(r"[\s\ufeff]*")  # joined files leave byte order marks between lines
DECODER = json.JSONDecoder(strict=False)  # a raw tab in a string is still a tab


@dataclass(frozen=True)
class Document:
    """A `text` that starts on `line` (from 1) of the file `name`.

    A conversation also has `messages`, each a dict with a `role` and a `content`, and
    may have `tools`. Both are in the form that `encode_chat` takes.
    A converted file has `starts`: the offset and number of each page or other `unit`.
    """

    name: str
    text: str = field(repr=False)
    line: int = 1
    messages: list[dict[str, Any]] | None = field(default=None, repr=False, hash=False)
    from_json: bool = False
    tools: list[dict[str, Any]] | None = field(default=None, repr=False, hash=False)
    unit: str = "line"
    starts: tuple[tuple[int, int], ...] = field(default=(), repr=False)
    record: str = field(default="", repr=False, compare=False)  # as ", record 7"

    def place_at(self, offset: int) -> str:
        """Where `text[offset]` is, as `"line 7"`, `"page 2"` or `"cell 3"`."""
        number = self._number_at(offset) if self.starts else self.line_at(offset)
        return f"{self.unit} {number}"

    def _number_at(self, offset: int) -> int:
        return self.starts[bisect_right(self.starts, offset, key=lambda s: s[0]) - 1][1]

    def line_at(self, offset: int) -> int:
        """The file's line for `text[offset]`; in JSON, the line of the record.

        In a PDF, a Word file or a notebook, it is the line of `text`.
        """
        if self.starts and self.unit == "line":
            return self._number_at(offset)
        if self.from_json:
            return self.line
        return self.line + bisect_left(self._newlines, offset)

    @cached_property
    def _newlines(self) -> list[int]:
        return [match.start() for match in re.finditer("\n", self.text)]


def split_at_markers(whole: Document) -> Iterator[Document]:
    """The parts between `END_OF_TEXT` markers that are not blank.

    In source code or Markdown, a marker counts only on a line of its own.
    """
    if whole.messages or whole.starts or END_OF_TEXT not in whole.text:
        if not _is_blank(whole.text):
            yield whole
        return
    marker = re.escape(END_OF_TEXT)
    if not (whole.from_json or PurePath(whole.name).suffix.lower() in ("", ".txt")):
        marker = f"(?m)^{marker}$"
    start, line = 0, whole.line
    # One by one, since `re.split` would copy a large text all at once.
    for found in chain(re.finditer(marker, whole.text), [None]):
        text = whole.text[start : found.start() if found else None]
        start += len(text) + len(END_OF_TEXT)
        if not _is_blank(text):
            yield replace(whole, text=text, line=line)
        line += 0 if whole.from_json else text.count("\n")


def _is_blank(text: str) -> bool:
    return not text or text.isspace()


def is_json(text: str, name: str) -> bool:
    """Whether the file is named as JSON, or is JSON records under another name."""
    if PurePath(name).suffix.lower() in JSON_SUFFIXES:
        return True
    if not re.match(r'\s*(\[\s*){0,2}\{\s*"', text):
        return False
    try:
        _, first, end = next(_json_records(text))
    except (json.JSONDecodeError, RecursionError):
        return False
    # Prose may open with a line of JSON, but then no record follows.
    following = _skip_space(text, end)
    if following < len(text) and text[following] not in "{[,]":
        return False
    if isinstance(first, list):
        return is_message(first[0]) or "\\u" in text
    is_known = (
        "text" in first or {"role", "content"} <= {*first} or is_conversation(first)
    )
    # Other JSON is read as plain text, unless \u escapes hide its characters.
    return is_known or "\\u" in text


def record_documents(text: str, name: str, reader: RecordReader) -> list[Document]:
    """A document for each JSON record or CSV row; for other text, one in all."""
    records: Iterator[tuple[Any, ...]]
    if name.lower().endswith(CSV_SUFFIXES) and is_conversation(csv_columns(text)[0]):
        records = csv_records(text, name)
    elif is_json(text, name):
        records = _json_records(text)
    else:
        return [Document(name, text)]
    documents: list[Document] = []
    try:
        for line, record, *_ in records:
            # `json.dump` puts all the records on one line, which then names none.
            shares_line = documents and documents[-1].line == line
            which = f", record {len(documents) + 1}" if shares_line else ""
            reader.place = f"{name}, line {line}{which}"
            document = _document(record, name, line, reader)
            documents.append(replace(document, record=which) if which else document)
    except OtherShape as error:
        if documents:  # then the file does hold texts, and this record is a fault
            raise ValueError(str(error)) from None
        raise
    except json.JSONDecodeError as error:
        raise (ValueError if documents else OtherShape)(
            f"{name}, line {error.lineno} is not valid JSON ({error.msg}): fix or "
            "delete that record"
        ) from None
    except RecursionError:
        raise ValueError(f"{name} nests its JSON too deeply: flatten it") from None
    return documents


def _json_records(text: str) -> Iterator[tuple[int, Any, int]]:
    """Each record's line, value and end, in a row of records or in lists of them."""
    start, in_list = _skip_space(text, 0), False
    line, counted_to = 1, 0
    try:
        while in_list or start < len(text):
            is_separator = in_list and text.startswith((",", "]"), start)
            if is_separator or (not in_list and _opens_list(text, start)):
                in_list, end = text[start] != "]", start + 1
            else:
                record, end = DECODER.raw_decode(text, start)
                line, counted_to = line + text.count("\n", counted_to, start), start
                yield line, record, end
            start = _skip_space(text, end)
    except json.JSONDecodeError as error:
        # A record that was cut short fails on a later line: report its first line.
        raise json.JSONDecodeError(str(error), text, start) from None


def _opens_list(text: str, start: int) -> bool:
    """Whether a list of records starts here. A list of messages is one record."""
    first = _skip_space(text, start + 1)
    if text[start] != "[" or not text.startswith("{", first):
        return text[start] == "["
    return not is_message(DECODER.raw_decode(text, first)[0])


def _skip_space(text: str, position: int) -> int:
    return match.end() if (match := SPACE.match(text, position)) else position


def _document(record: Any, name: str, line: int, reader: RecordReader) -> Document:
    fields = {"text": record} if isinstance(record, str) else record
    if is_message(record):  # a log, with a line for each message
        record = [record]
    elif isinstance(fields, dict) and "text" in fields:
        if not (
            isinstance(fields.get("messages"), list)
            or is_conversation(fields.keys() - {"messages"})
        ):
            return Document(name, reader.text(fields["text"]), line, from_json=True)
    elif not isinstance(record, dict | list):
        raise reader.other_shape(record, CURE)
    messages, tools = reader.conversation(record)
    text = "\n".join(f"{each['role']}: {_words(each)}" for each in messages)
    return Document(name, text, line, messages or None, from_json=True, tools=tools)


def _words(message: dict[str, Any]) -> str:
    calls = (
        json.dumps(call["function"], ensure_ascii=False)
        for call in message.get("tool_calls", ())
    )
    return "\n".join(
        filter(None, [message.get("reasoning_content"), message["content"], *calls])
    )
