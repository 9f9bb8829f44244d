"""A byte-level BPE tokenizer: a list of merges, applied by tiktoken."""

import copy
import json
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import cache, cached_property
from importlib.resources import files
from typing import Any, SupportsIndex

import numpy as np
import tiktoken
import tokenizers

from dsx_companion._checks import FilePath, Ids, as_sequence, checked_id, utf8
from dsx_companion.text.formats import read_tokenizer
from dsx_companion.text.splitting import (
    CHUNK_LENGTH,
    END_OF_TEXT,
    WORD_PATTERN,
    checked_special_tokens,
    split_chunks,
    split_special,
)
from dsx_companion.text.tokenizer import BaseTokenizer

# GPT-2's files write each byte as one visible character: a visible byte as itself, and
# the others as U+0100 onwards. Its ids list the visible bytes first.
_VISIBLE = bytes([*range(33, 127), *range(161, 173), *range(174, 256)])
_HIDDEN = bytes(byte for byte in range(256) if byte not in _VISIBLE)
BYTE_OF_CHARACTER = [*range(256), *_HIDDEN]
_CHARACTER_OF_BYTE = {byte: code for code, byte in enumerate(BYTE_OF_CHARACTER)}

_THREADS = 4


class TiktokenTokenizer(BaseTokenizer):
    """A tokenizer that tiktoken runs: one of ours, or one of OpenAI's."""

    _encoding: tiktoken.Encoding

    def encode(self, text: str, allow_special: bool = False) -> list[int]:
        if len(utf8(text)) > CHUNK_LENGTH or allow_special:
            return self.encode_array(text, allow_special).tolist()
        return self._encoding.encode_ordinary(text)

    def encode_array(self, text: str, allow_special: bool = False) -> np.ndarray:
        utf8(text)  # tiktoken would silently replace a lone surrogate
        encoding, dtype = self._encoding, self._dtype

        def encode_chunk(chunk: str | int) -> np.ndarray:
            if isinstance(chunk, int):
                return np.array([chunk], dtype)
            try:
                ids = encoding.encode_to_numpy(chunk, disallowed_special=())
            except ValueError:  # one of OpenAI's patterns ran out of stack
                raise ValueError(
                    "tiktoken cannot split a run of about a million spaces: shorten it"
                ) from None
            return ids.astype(dtype)

        chunks = self._chunks(text, self.special_tokens if allow_special else {})
        if len(text) <= CHUNK_LENGTH:
            return np.concatenate([encode_chunk(chunk) for chunk in chunks])
        with ThreadPoolExecutor(_THREADS) as pool:  # chunks keep the memory low
            return np.concatenate(list(pool.map(encode_chunk, chunks)))

    def _chunks(self, text: str, specials: dict[str, int]) -> Iterator[str | int]:
        """Yield chunks of plain text, and between them the ids of special tokens."""
        for place, part in enumerate(split_special(text, specials)):
            if place % 2:
                yield specials[part]
            else:
                yield from split_chunks(part, safe_cut=self._safe_cut)

    def decode(self, ids: Ids) -> str:
        listed = ids if type(ids) is list else list(as_sequence(ids))
        try:
            data = self._encoding.decode_bytes(listed)
        except (KeyError, OverflowError, TypeError):
            data = b"".join(map(self.token_bytes, listed))  # names the id at fault
        return data.decode("utf-8", "replace")

    def token_bytes(self, token_id: SupportsIndex) -> bytes:
        token_id = checked_id(token_id, self.vocab_size)
        try:
            return self._encoding.decode_single_token_bytes(token_id)
        except KeyError:
            raise ValueError(f"{self._encoding.name} has no id {token_id}") from None


class Tokenizer(TiktokenTokenizer):
    """Text to ids and back, by byte-pair encoding. Any text survives the round trip.

    Get one from `gpt2_tokenizer()`, `train_bpe(...)` or `Tokenizer.load(path)`.

    The ids are the 256 bytes in `byte_order`, then one for each of `merges` (pairs of
    bytes, in the order learned), then `special_tokens`; `vocab_size` counts them all.

    All three are attributes, so `Tokenizer(t.merges, t.special_tokens, t.byte_order)`
    rebuilds `t`. Appending special tokens changes no id. Appending merges raises the
    ids of the special tokens, which come after them.
    """

    def __init__(
        self,
        merges: Iterable[tuple[bytes, bytes]],
        special_tokens: Iterable[str] = (),
        byte_order: bytes = bytes(range(256)),
    ) -> None:
        self.merges = list(merges)
        self.byte_order = byte_order
        self._ranks = _number_tokens(byte_order, self.merges)
        specials = checked_special_tokens(special_tokens)
        self.special_tokens = {s: i for i, s in enumerate(specials, len(self._ranks))}
        self.vocab_size = len(self._ranks) + len(specials)

    @cached_property
    def _encoding(self) -> tiktoken.Encoding:  # type: ignore[override]
        # tiktoken ranks the joined bytes, not the pair. For learned merges that is the
        # same thing: docs/tokenizer-format.md says why.
        return tiktoken.Encoding(
            "dsx",
            pat_str=WORD_PATTERN,
            mergeable_ranks=self._ranks,
            special_tokens=self.special_tokens,
        )

    def hub_fields(self) -> dict[str, Any]:
        ids = {spelled(token): i for token, i in self._ranks.items()}
        merges = [(spelled(left), spelled(right)) for left, right in self.merges]
        built = tokenizers.ByteLevelBPETokenizer(ids | self.special_tokens, merges)
        built.add_special_tokens(list(self.special_tokens))
        return json.loads(built.to_str())

    def _saved_fields(self) -> dict[str, Any]:
        return {
            "kind": "bpe",
            "byte_order": self.byte_order.hex(),
            "merges": [[left.hex(), right.hex()] for left, right in self.merges],
            "special_tokens": list(self.special_tokens),
        }

    @classmethod
    def load(cls, path: FilePath) -> "Tokenizer":
        """Open a file that `save` wrote, in this release or an earlier one."""
        return read_tokenizer(path, {"bpe": cls.from_fields})

    @classmethod
    def from_fields(cls, fields: dict[str, Any]) -> "Tokenizer":
        """Build the tokenizer from the parsed JSON of a saved file."""
        unhex = bytes.fromhex
        merges = [(unhex(left), unhex(right)) for left, right in fields["merges"]]
        return cls(merges, fields["special_tokens"], unhex(fields["byte_order"]))


def spelled(token: bytes) -> str:
    """A token as a `tokenizer.json` writes it: one visible character for each byte."""
    return token.decode("latin-1").translate(_CHARACTER_OF_BYTE)


def unspelled(word: str) -> bytes:
    return word.translate(BYTE_OF_CHARACTER).encode("latin-1")


def _number_tokens(
    byte_order: bytes, merges: list[tuple[bytes, bytes]]
) -> dict[bytes, int]:
    """Map the bytes of each token to its id, checking that every merge makes sense."""
    if sorted(byte_order) != list(range(256)):
        raise ValueError("byte_order must hold each of the 256 bytes once")
    ids = {bytes([byte]): i for i, byte in enumerate(byte_order)}
    for left, right in merges:
        if left not in ids or right not in ids or (joined := left + right) in ids:
            raise ValueError(
                f"merge {len(ids) - 255}, of {left!r:.40} and {right!r:.40}, "
                "must join two earlier tokens into a new one"
            )
        ids[joined] = len(ids)
    return ids


def gpt2_tokenizer() -> Tokenizer:
    """GPT-2's tokenizer, with its 50,257 ids. Nothing is downloaded.

    It gives the ids of `tiktoken.get_encoding("gpt2")`, which fetches the same table.
    Each call returns a new object, so changing one affects no other.
    """
    own = copy.copy(_gpt2())
    own.merges, own.special_tokens = own.merges.copy(), own.special_tokens.copy()
    return own


@cache
def _gpt2() -> Tokenizer:
    path = files("dsx_companion") / "data" / "gpt2_merges.txt"
    _header, lines = path.read_text(encoding="utf-8").split("\n", 1)

    to_byte = BYTE_OF_CHARACTER.copy()
    to_byte[ord(" ")] = to_byte[ord("\n")] = 0xC0  # never occurs in UTF-8
    parts = lines.strip().translate(to_byte).encode("latin-1").split(b"\xc0")
    merges = zip(parts[::2], parts[1::2], strict=True)
    tokenizer = Tokenizer(merges, [END_OF_TEXT], byte_order=_VISIBLE + _HIDDEN)
    tokenizer.encode("")  # builds tiktoken's table once, for all the copies
    return tokenizer
