"""Growing a byte-level BPE tokenizer: more merges, after all of its old ones.

Old merges still come first, so a word that was one token stays one, and every id keeps
its meaning. A token that `transformers` adds is matched before any merge, and so cuts
the words that hold it.
"""

import json
from collections import Counter
from collections.abc import Iterable
from itertools import pairwise
from typing import Any

import tokenizers

from dsx_companion._checks import as_list, check_int, utf8
from dsx_companion.text.bpe import spelled, unspelled
from dsx_companion.text.hub_tokenizer import HubTokenizer
from dsx_companion.text.splitting import END_OF_TEXT
from dsx_companion.text.tokenizer import BaseTokenizer

MIN_COUNT = 5  # with fewer occurrences, a token's row gets too little training
MAX_TOKEN_BYTES = 256
_SAMPLE_PIECES, _PIECE_LENGTH = 100, 4000
_FIRST_SIGN = 0x10000  # no character from here on is a space


def learn_tokens(tokenizer: BaseTokenizer, text: str, n_tokens: int) -> list[bytes]:
    """The tokens that BPE would learn next from `text`, for `add_tokens`.

    Each joins two earlier tokens, and may be part of a character. A pair must occur at
    least five times, so there may be fewer than `n_tokens`. A long text is sampled:
    400,000 characters are read, spread evenly over it.
    """
    check_int("n_tokens", n_tokens)
    utf8(text)
    old = _opened(tokenizer.hub_fields())
    starts = range(0, len(text), max(_PIECE_LENGTH, len(text) // _SAMPLE_PIECES))
    pieces = (text[i : i + _PIECE_LENGTH].replace(END_OF_TEXT, "\n") for i in starts)
    counts = Counter(word for piece in pieces for word in _words(old, piece))

    # Write each old token as one character, so that any BPE trainer can merge them.
    def in_signs(word: str) -> str:
        return "".join(
            chr(_FIRST_SIGN + token.id) for token in old.model.tokenize(word)
        )

    rows = [f"{in_signs(word)} " * count for word, count in counts.items()]
    learner = tokenizers.Tokenizer(tokenizers.models.BPE())
    learner.pre_tokenizer = tokenizers.pre_tokenizers.WhitespaceSplit()
    n_possible = sum(map(len, counts))
    trainer = tokenizers.trainers.BpeTrainer(
        vocab_size=len(set().union(*rows)) + min(2 * n_tokens, n_possible),
        min_frequency=MIN_COUNT,
        show_progress=False,
    )
    learner.train_from_iterator(rows, trainer)

    signs = learner.get_vocab()
    learned = dict.fromkeys(  # two different merges may give the same bytes
        b"".join(tokenizer.token_bytes(ord(sign) - _FIRST_SIGN) for sign in token)
        for token in sorted(signs, key=signs.__getitem__)
    )
    new = (token for token in learned if old.token_to_id(spelled(token)) is None)
    return [token for token in new if len(token) <= MAX_TOKEN_BYTES][:n_tokens]


def grow(
    tokenizer: BaseTokenizer, tokens: Iterable[str | bytes]
) -> tuple[HubTokenizer, list[list[int]]]:
    """A tokenizer in which each of `tokens` is one id, and each new id's old pieces."""
    fields = tokenizer.hub_fields()
    old, vocabulary = _opened(fields), fields["model"]["vocab"]
    # List the added tokens too, or the library would renumber them after the new ones.
    vocabulary |= {added["content"]: added["id"] for added in fields["added_tokens"]}
    merges = [m.split(" ") if type(m) is str else m for m in fields["model"]["merges"]]
    ranks = {(left, right): rank for rank, (left, right) in enumerate(merges)}

    old_pieces: list[list[int]] = []
    for token in as_list("tokens", tokens, "write [token]"):
        if isinstance(token, str) and token in tokenizer.special_tokens:
            continue
        word = _checked_word(token, old)
        while len(parts := _cut(word, ranks)) > 1:
            # Merge bytes into characters first: other words can reuse those merges.
            pair = min(pairwise(parts), key=lambda pair: _starts_character(pair[1]))
            ranks[pair] = len(merges)
            merges.append(pair)
            if (joined := "".join(pair)) not in vocabulary:
                vocabulary[joined] = tokenizer.vocab_size + len(old_pieces)
                old_pieces.append([piece.id for piece in old.model.tokenize(joined)])
    fields["model"]["merges"] = merges
    grown = HubTokenizer(fields)
    grown.chat_template = tokenizer.chat_template
    return grown, old_pieces


def _opened(fields: dict[str, Any]) -> tokenizers.Tokenizer:
    model = fields["model"]
    marks_words = model.get("continuing_subword_prefix") or model.get(
        "end_of_word_suffix"
    )
    splits_bytes = '"ByteLevel"' in json.dumps(fields.get("pre_tokenizer"))
    if "merges" not in model or marks_words or not splits_bytes:
        raise ValueError(
            "new tokens need a byte-level BPE tokenizer, and this one is not: go "
            "without them, or use a model such as GPT-2, SmolLM2, Llama 3 or Qwen"
        )
    return tokenizers.Tokenizer.from_str(json.dumps(fields))


def _starts_character(part: str) -> bool:
    return not 0x80 <= unspelled(part)[0] < 0xC0


def _words(tokenizer: tokenizers.Tokenizer, text: str) -> list[str]:
    if tokenizer.normalizer:
        text = tokenizer.normalizer.normalize_str(text)
    return [word for word, _ in tokenizer.pre_tokenizer.pre_tokenize_str(text)]


def _checked_word(token: object, old: tokenizers.Tokenizer) -> str:
    """The token as the file spells it. A token that no merges can make is an error."""
    if not (isinstance(token, str | bytes) and token):
        raise ValueError(f"a token must be non-empty text or bytes, not {token!r:.40}")
    data = token if isinstance(token, bytes) else utf8(token)
    if len(data) > MAX_TOKEN_BYTES:
        raise ValueError(f"{token!r:.40} is over {MAX_TOKEN_BYTES} bytes: shorten it")
    words = [spelled(data)] if isinstance(token, bytes) else _words(old, token)
    if len(words) != 1:
        parts = [unspelled(word).decode(errors="replace") for word in words]
        raise ValueError(
            f"this tokenizer cuts {token!r} into the words {parts}, and no token "
            "crosses a word: add those one by one"
        )
    if any(old.token_to_id(byte) is None for byte in words[0]):
        raise ValueError(f"{token!r} has a byte that this tokenizer drops: remove it")
    return words[0]


def _cut(word: str, ranks: dict[tuple[str, str], int]) -> list[str]:
    """BPE: join the neighbours whose merge is the earliest, until none is left."""
    parts = list(word)
    while known := [(ranks[p], i) for i, p in enumerate(pairwise(parts)) if p in ranks]:
        _, place = min(known)
        parts[place : place + 2] = [parts[place] + parts[place + 1]]
    return parts
