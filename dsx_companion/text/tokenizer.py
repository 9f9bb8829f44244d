"""What every tokenizer does, whichever way it cuts a text."""

import codecs
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator
from functools import cached_property
from typing import Any, NamedTuple, SupportsIndex

import numpy as np

from dsx_companion._checks import FilePath, Ids, as_sequence
from dsx_companion._files import write_whole
from dsx_companion.text._chat_encoder import ChatEncoder
from dsx_companion.text.chat_template import ChatTemplate, Messages, Tools
from dsx_companion.text.formats import file_content
from dsx_companion.text.splitting import SAFE_CUT, split_chunks


class Chunk(NamedTuple):
    """A part of the text called `name`, with its ids and its `unknown` characters."""

    name: str
    text: str
    ids: list[int]
    unknown: list[str]


class BaseTokenizer(ABC):
    """The base class of every tokenizer, including those from `load_tokenizer`.

    `vocab_size` counts the ids, and `special_tokens` maps each special token's text to
    its id. `start_ids` go before a text, like Llama's start token, and `end_ids` go
    after it, like BERT's [SEP]. Most tokenizers have neither, and `encode` never adds
    them. `unknown_id` is the unknown token's id, if there is one.

    `chat_template` is None, or the model's `ChatTemplate`: its Jinja `source`, and the
    `variables` that it reads, such as `bos_token`. You may assign one tokenizer's
    template to another. `save` keeps it.
    """

    vocab_size: int
    special_tokens: dict[str, int]
    start_ids: tuple[int, ...] = ()
    end_ids: tuple[int, ...] = ()
    unknown_id: int | None = None
    chat_template: ChatTemplate | None = None
    _chat_encoder: ChatEncoder | None = None
    _safe_cut = SAFE_CUT

    def __repr__(self) -> str:
        return f"{type(self).__name__}(vocab_size={self.vocab_size})"

    def encode(self, text: str, allow_special: bool = False) -> list[int]:
        """Turn text into ids. Nothing is added, cut off or padded.

        Text that spells a special token is plain text, unless `allow_special` is set.
        """
        return self.encode_array(text, allow_special).tolist()

    @abstractmethod
    def encode_array(self, text: str, allow_special: bool = False) -> np.ndarray:
        """The ids of `encode`, in an array of the narrowest signed integer type."""

    def encode_chunks(self, texts: Iterable[tuple[str, str]]) -> Iterator[Chunk]:
        """Encode `(name, text)` pairs part by part, with the same ids as `encode`."""
        for name, text in texts:
            for part in split_chunks(text, safe_cut=self._safe_cut):
                yield Chunk(name, part, self._encode_known(part), [])

    def _encode_known(self, text: str) -> list[int]:
        return self.encode(text)

    def loses(self, character: str) -> bool:
        """Whether this character, or one of its bytes, gets no token at all."""
        return False

    def encode_chat(
        self,
        messages: Messages,
        add_generation_prompt: bool = True,
        tools: Tools = None,
        **variables: Any,
    ) -> list[int]:
        """The ids of a conversation, written by the model's own chat template.

        Each message is a dict such as `{"role": "user", "content": "Hi"}`. A role
        marker typed inside a message is encoded as plain text. `add_generation_prompt`
        opens the assistant's next turn. The template writes any start token.

        `tools` lists functions' JSON schemas, and `variables` go to the template, such
        as `enable_thinking=False`. A warning names any input that it leaves out.
        """
        values = {"tools": tools, **variables}
        return self._chat.encode(messages, add_generation_prompt, values)

    def encode_chat_with_mask(
        self, messages: Messages, tools: Tools = None, **variables: Any
    ) -> tuple[list[int], list[bool]]:
        """The ids of a finished conversation, and for each whether to train on it.

        The mask is true for the assistant's answers and the marker that ends each,
        unless an answer has `"weight": 0`.
        """
        return self._chat.encode_with_mask(messages, {"tools": tools, **variables})

    @property
    def chat_end_ids(self) -> list[int]:
        """The id with which the template ends an answer, in a list, if it has one."""
        return list(self._chat.end_ids)

    @property
    def _chat(self) -> ChatEncoder:
        template, encoder = self.chat_template, self._chat_encoder
        if template is None:
            raise ValueError(
                "this model has no chat template, so it can only continue a text: use "
                "`dsx generate`, or a model that was trained to chat, such as smollm2"
            )
        if not isinstance(template, ChatTemplate):
            raise ValueError(
                f"chat_template must be a ChatTemplate, not {type(template).__name__}: "
                "write ChatTemplate(source)"
            )
        if encoder is None or encoder.template is not template:
            encoder = ChatEncoder(self.hub_fields(), template, self.encode)
            self._chat_encoder = encoder
        return encoder

    def __getstate__(self) -> dict[str, object]:
        return vars(self) | {"_chat_encoder": None}  # valid in this process only

    @abstractmethod
    def decode(self, ids: Ids) -> str:
        """Turn ids (a list, an array or a tensor) back into text.

        Bytes that are not whole characters become U+FFFD.
        """

    def stream(self, ids: Ids, after: Ids = ()) -> Iterator[str]:
        """Yield text as ids arrive, holding bytes back until a character is whole.

        `after` holds the ids of the prompt. Some tokenizers need it, because they drop
        the space before the first word of a text.
        """
        decoder = codecs.getincrementaldecoder("utf-8")(errors="replace")
        for token_id in as_sequence(ids):
            if text := decoder.decode(self.token_bytes(token_id)):
                yield text
        if text := decoder.decode(b"", final=True):
            yield text

    @abstractmethod
    def token_bytes(self, token_id: SupportsIndex) -> bytes:
        """The bytes that one id stands for."""

    def token_text(self, token_id: SupportsIndex) -> str:
        r"""One id's text, with part of a character as an escape such as ``\xe7``."""
        return self.token_bytes(token_id).decode("utf-8", "backslashreplace")

    def save(self, path: FilePath) -> None:
        """Write the tokenizer to a JSON file, whole or not at all."""
        write_whole(path, file_content(self._saved_fields(), self.chat_template))

    @abstractmethod
    def hub_fields(self) -> dict[str, Any]:
        """The contents of a `tokenizer.json` with the same ids, for `transformers`."""

    def _saved_fields(self) -> dict[str, Any]:
        return self.hub_fields()

    @cached_property
    def _dtype(self) -> np.dtype:
        return np.min_scalar_type(-max(self.vocab_size, 1))  # PyTorch wants it signed
