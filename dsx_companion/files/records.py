"""A record of any published format, as the messages and tools that a template takes."""

import json
import re
from collections.abc import Collection, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

from dsx_companion._checks import plain_newlines
from dsx_companion.files.decoding import EncodingError
from dsx_companion.language import tr

Message = dict[str, Any]

NAMES = {  # ours, and what other formats call it. Of several, the first is read.
    # A record's fields:
    "messages": ("conversations", "conversation"),
    "question": ("instruction", "prompt", "query", "问题", "input"),
    "context": ("input",),
    "answer": ("output", "completion", "response", "答案", "回答"),
    "system": ("system_prompt",),
    "tools": ("functions",),
    # A message's fields:
    "role": ("from",),
    "content": ("value",),
    "tool_calls": ("function_call",),
    "reasoning_content": ("reasoning",),
    "weight": ("loss_weight", "label", "kto_tag", "train"),
}
ROLES = {
    **dict.fromkeys(("system", "developer"), "system"),
    **dict.fromkeys(("user", "human"), "user"),
    **dict.fromkeys(("assistant", "gpt", "model", "bot", "function_call"), "assistant"),
    **dict.fromkeys(("tool", "function", "observation"), "tool"),
}
PASSED_ON = ("reasoning_content", "thinking", "name", "tool_call_id")
CURE = 'give it a "text", a list of "messages", or a "question" and an "answer"'
LONE_SURROGATE = re.compile("[\ud800-\udfff]")


class OtherShape(ValueError):
    """A record that is neither a text nor a conversation."""


def is_conversation(names: Collection[str]) -> bool:
    """Whether a record with these fields is one. Alpaca's `text` repeats the others."""
    found = {ours for ours, others in NAMES.items() if {ours, *others} & {*names}}
    if "text" in names:
        return "messages" in names or {"instruction", "output"} <= {*names}
    return "messages" in found or {"question", "answer"} <= found


def is_message(value: Any) -> bool:
    names = value.keys() if isinstance(value, Mapping) else set()
    return ("role" in names or {"from", "value"} <= names) and "text" not in names


@dataclass
class RecordReader:
    """Reads the record at `place`, and collects in `unread` what it leaves out."""

    place: str = ""
    encoding: str = "utf-8"
    errors: str = "strict"
    unread: dict[str, None] = field(default_factory=dict)  # a set, in order

    def conversation(self, record: Any) -> tuple[list[Message], list[Any] | None]:
        """The messages and the tools. An answer that is marked bad has `weight` 0."""
        fields = dict(record) if isinstance(record, Mapping) else {"messages": record}
        if not is_conversation(fields):
            raise self.other_shape(record, CURE)
        turns = _take(fields, "messages")
        turns = self._exchange(fields) if turns is None else self._listed(turns)
        messages = [message for turn in turns if (message := self._message(turn))]
        system = {"role": "system", "content": self.text(_take(fields, "system") or "")}
        if system["content"] and system not in messages[:1]:
            messages.insert(0, system)
        if self._is_bad(fields):
            messages = [_unscored(message) for message in messages]
        tools = [*map(self._function, self._listed(_take(fields, "tools") or []))]
        self._leave(fields)
        return messages, tools or None

    def _exchange(self, fields: dict[str, Any]) -> list[Any]:
        """A question and its answer, after any `history` of such pairs."""
        question, answer = _take(fields, "question"), _take(fields, "answer")
        if isinstance(question, list) and question and is_message(question[0]):
            return [*map(_unscored, question), *self._turns(answer, "assistant")]
        parts = question, _take(fields, "context")
        question = "\n\n".join(self.text(p) for p in parts if p not in (None, ""))
        turns = []
        for pair in [*self._listed(_take(fields, "history") or []), [question, answer]]:
            if not (isinstance(pair, list | tuple) and len(pair) == 2):
                raise self.other_shape(pair, 'a "history" holds [question, answer]s')
            turns += self._turns(pair[0], "user") + self._turns(pair[1], "assistant")
        # An answer must not be learned without its question.
        return turns if question.strip() else [*map(_unscored, turns)]

    def _turns(self, said: Any, role: str) -> list[Any]:
        if isinstance(said, list) and said and is_message(said[0]):
            return said
        is_number = type(said) in (int, float)  # as the answer to a sum often is
        return [{"role": role, "content": str(said) if is_number else said}]

    def _message(self, item: Any) -> Message | None:
        fields = dict(item) if isinstance(item, Mapping) else {}
        said = {"content", "value", "tool_calls", "function_call"}
        if not (fields.keys() & {"role", "from"} and fields.keys() & said):
            raise self.other_shape(item, 'a message needs "role" and "content"')
        if not isinstance(role := _take(fields, "role"), str) or not role.strip():
            raise self.other_shape(role, 'a "role" must be a name, such as "user"')
        role, content = self.text(role).strip(), _take(fields, "content")
        calls = _take(fields, "tool_calls")
        if role.lower() == "function_call":
            calls, content = content, None
        message: Message = {"role": ROLES.get(role.lower(), role)}
        message["content"] = "" if content is None else self.text(content)
        if calls := self._listed(calls or []):
            message["tool_calls"] = [*map(self._function, calls)]
        for name in PASSED_ON:
            if value := _take(fields, name):
                message[name] = self.text(value)
        is_bad = self._is_bad(fields)
        self._leave(fields)
        if not (message["content"] or calls or message["role"] == "tool"):
            self.unread[tr("empty messages", "空消息")] = None
            return None
        return _unscored(message) if is_bad else message

    def _function(self, item: Any) -> dict[str, Any]:
        """A tool or a call of one, as `transformers` has them: arguments are a dict."""
        item = item if isinstance(item, Mapping) else {"function": item}
        outer = dict(item) if "function" in item else {"function": item}
        if not (isinstance(inner := outer["function"], Mapping) and "name" in inner):
            raise self.other_shape(inner, 'a tool, or a call of one, needs a "name"')
        if isinstance(arguments := inner.get("arguments"), str):
            with suppress(json.JSONDecodeError):
                outer["function"] = {**inner, "arguments": json.loads(arguments)}
        written = json.dumps(outer, ensure_ascii=False, default=str)
        return {"type": "function", **json.loads(self.text(written))}

    def _listed(self, value: Any) -> list[Any]:
        """A list, which a table's cell holds as JSON. A lone dict is a list of one."""
        with suppress(json.JSONDecodeError):
            value = json.loads(value, strict=False) if isinstance(value, str) else value
        if not isinstance(value, list | tuple | Mapping):
            raise self.other_shape(value, "messages and tools must be lists, in JSON")
        return [value] if isinstance(value, Mapping) else list(value)

    def _is_bad(self, fields: dict[str, Any]) -> bool:
        weight = _take(fields, "weight")
        word = str(weight).strip().lower().removesuffix(".0")
        if word not in ("none", "", "0", "false", "1", "true"):
            self.unread[tr("weights other than 0 and 1", "0 和 1 以外的权重")] = None
        return word in ("0", "false") or bool(re.match(r"-\.?\d", word))

    def _leave(self, fields: dict[str, Any]) -> None:
        empty: tuple[Any, ...] = (None, "", [])
        self.unread |= {repr(k): None for k, v in fields.items() if v not in empty}

    def text(self, content: Any) -> str:
        """The text of a string, of null, or of a list of parts such as images."""
        if isinstance(content, list):
            return "\n".join(filter(None, map(self._part, content)))
        if content is None:
            self.unread["null"] = None
            return ""
        if not isinstance(content, str):
            raise self.other_shape(content, "a text must be a string")
        if found := not content.isascii() and LONE_SURROGATE.search(content):
            if self.errors == "strict":
                raise EncodingError(
                    f"{self.place} has {found[0]!a}, which is half of a character: "
                    f"remove it, or go on with --encoding {self.encoding}:replace"
                )
            content = LONE_SURROGATE.sub("\ufffd", content)
        return plain_newlines(content)

    def _part(self, part: Any) -> str:
        if not isinstance(part, Mapping):
            return self.text(part)
        kind = str(part.get("type") or "text").strip().lower()
        if kind != "text" and not part.get("text"):
            self.unread[repr(kind)] = None
            return ""
        if not part.keys() & {"text", "content", "value"}:
            raise self.other_shape(part, 'put the words of a part in "text"')
        return self.text(part.get("text") or _take(dict(part), "content") or "")

    def other_shape(self, value: Any, cure: str) -> OtherShape:
        found = f"the value {json.dumps(value, default=str):.40}"
        if isinstance(value, Mapping) and value:
            found = f"the fields {', '.join(map(repr, value)):.200}"
        return OtherShape(f"{self.place} has {found}: {cure}")


def _take(fields: dict[str, Any], name: str) -> Any:
    """Remove and return the field, under whichever of its names has a value."""
    names = (name, *NAMES.get(name, ()))
    return next((fields.pop(n) for n in names if fields.get(n) not in (None, "")), None)


def _unscored(message: Any) -> Any:
    is_answer = isinstance(message, Mapping) and message.get("role") == "assistant"
    return {**message, "weight": 0} if is_answer else message
