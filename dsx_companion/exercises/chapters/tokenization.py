"""Chapter 1."""

import codecs
from collections.abc import Iterator
from functools import reduce
from itertools import pairwise

import numpy as np

from dsx_companion.core.bpe import learn_merges, to_bytes
from dsx_companion.exercises.exercise import Arguments, Exercise, Mistake
from dsx_companion.exercises.rules import Rule, Runs, no_call
from dsx_companion.text.bpe import Tokenizer

Merges = list[tuple[bytes, bytes]]


def random_text(rng: np.random.Generator, alphabet: str, length: int) -> str:
    return "".join(rng.choice(list(alphabet), length))


def decode_ids(ids: list[int], merges: Merges) -> str:
    return Tokenizer(merges).decode(ids)


def bytes_of(ids: list[int], merges: Merges) -> list[bytes]:
    return list(map(Tokenizer(merges).token_bytes, ids))


def ids_and_merges(rng: np.random.Generator) -> Iterator[Arguments]:
    yield [104, 105], []
    yield [104, 256], [(b"a", b"t")]
    yield [257], [(b"a", b"t"), (b"h", b"at")]
    yield list("猫".encode()), []
    yield [97, 231], []
    for length in range(3, 12):
        merges = learn_merges(random_text(rng, "ab猫鱼", 30), length)
        ids = Tokenizer(merges).encode(random_text(rng, "ab猫鱼é", length))
        yield ids[: len(ids) - length % 2], merges


def encode_word(word: str, merges: Merges) -> list[int]:
    return Tokenizer(merges).encode(word)


def ids_of(tokens: tuple[bytes, ...], merges: Merges) -> list[int]:
    table = bytes_of(list(range(256 + len(merges))), merges)
    return [table.index(token) for token in tokens]


def longest_first(word: str, merges: Merges) -> list[int]:
    known, rest, tokens = {left + right for left, right in merges}, word.encode(), []
    while rest:
        tokens.append(max(filter(rest.startswith, known), key=len, default=rest[:1]))
        rest = rest[len(tokens[-1]) :]
    return ids_of(tuple(tokens), merges)


def leftmost_first(word: str, merges: Merges) -> list[int]:
    tokens = to_bytes(word)
    while pair := next((p for p in pairwise(tokens) if p in merges), None):
        tokens = merge_first(tokens, pair)
    return ids_of(tokens, merges)


def merge_first(
    word: tuple[bytes, ...], pair: tuple[bytes, bytes]
) -> tuple[bytes, ...]:
    for place, neighbours in enumerate(pairwise(word)):
        if neighbours == pair:
            return (*word[:place], b"".join(pair), *word[place + 2 :])
    return word


def replays_every_merge(runs: Runs) -> bool:
    """Whether `merge_pair` always runs for each merge, as it does in `tokenize`."""
    return all(
        footprint.times_called("merge_pair") >= len(merges)
        for (_, merges), footprint in runs
    )


def words_and_merges(rng: np.random.Generator) -> Iterator[Arguments]:
    yield "a", []
    yield "ab", [(b"a", b"b")]
    yield "é", []
    yield "abc", [(b"b", b"c"), (b"a", b"b")]
    yield "abab", [(b"a", b"b")]
    yield "abc", [(b"b", b"c"), (b"a", b"b"), (b"a", b"bc")]
    for length in range(4, 16):
        merges = learn_merges(random_text(rng, "aabc猫", 60), length)
        yield random_text(rng, "aabc猫", length), merges


def unfinished_length(data: bytes) -> int:
    decoder = codecs.getincrementaldecoder("utf-8")()
    decoder.decode(data)
    return len(decoder.getstate()[0])


def last_character(data: bytes) -> bytes:
    """The bytes from the last one that can start a character."""
    starts = [place for place, byte in enumerate(data) if byte >> 6 != 0b10]
    return data[max(starts, default=0) :]


def missing_length(data: bytes) -> int:
    if not (held := unfinished_length(data)):
        return 0
    first = data[-held]
    return 2 + (first >= 0xE0) + (first >= 0xF0) - held


def cut_texts(rng: np.random.Generator) -> Iterator[Arguments]:
    for text in ("a", "猫", "é", "🙂", random_text(rng, "ab猫鱼é🙂", 6)):
        data = text.encode()
        yield from ((data[:stop],) for stop in range(1, len(data) + 1))


EXERCISES = [
    Exercise(
        "decode_ids",
        decode_ids,
        ids_and_merges,
        (
            Mistake(
                lambda ids, merges: "".join(decode_ids([i], merges) for i in ids),
                "each token is decoded alone, which breaks a character that spans "
                "several. Join the bytes first.",
                "你把每个词元单独解码了，跨词元的字符会被拆坏。应该先拼接字节，再解码。",
            ),
            Mistake(
                lambda ids, merges: b"".join(bytes_of(ids, merges)).decode(),
                'an unfinished character raises an error. Pass errors="replace".',
                '遇到不完整的字符就报错了，请加上 errors="replace"。',
            ),
            Mistake(
                lambda ids, merges: decode_ids(ids, merges).replace("\ufffd", ""),
                "an unfinished character vanishes. It should become U+FFFD.",
                "不完整的字符被丢掉了，它应该变成 U+FFFD。",
            ),
            Mistake(
                lambda ids, merges: b"".join(bytes_of(ids, merges)).decode("latin-1"),
                "each byte is read as a character. Decode the bytes as UTF-8.",
                "你把每个字节当成了一个字符，应该按 UTF-8 解码。",
            ),
            Mistake(
                lambda ids, merges: b"".join(bytes_of(ids, merges)),
                "these are the right bytes. Now decode them into a str.",
                "字节是对的，还差一步：把它们解码成 str。",
            ),
            Mistake(
                lambda ids, merges: b"".join(
                    bytes(i) if i < 256 else b"".join(merges[i - 256]) for i in ids
                ).decode(errors="replace"),
                "bytes(104) is 104 zero bytes. The single byte 104 is bytes([104]).",
                "bytes(104) 是 104 个零字节，值为 104 的单个字节要写成 bytes([104])。",
            ),
        ),
    ),
    Exercise(
        "encode_word",
        encode_word,
        words_and_merges,
        (
            Mistake(
                longest_first,
                "this takes the longest token that fits. BPE applies the merges in "
                "the order they were learned.",
                "这是最长匹配。BPE 要按学到的顺序应用合并规则。",
            ),
            Mistake(
                leftmost_first,
                "the leftmost pair is merged first. The merge that was learned first "
                "goes first, wherever its pair stands.",
                "你先合并了最左边的一对。应该先用最早学到的规则，不管它出现在哪里。",
            ),
            Mistake(
                lambda word, merges: ids_of(
                    reduce(merge_first, merges, to_bytes(word)), merges
                ),
                "each merge is applied only once. Join every occurrence of the pair.",
                "每条规则只用了一次，应该合并这一对的每一处出现。",
            ),
            Mistake(
                lambda word, merges: [i % 256 for i in encode_word(word, merges)],
                "the merges are numbered from 0. Ids 0 to 255 belong to the bytes.",
                "合并规则的 ID 从 0 开始了。0 到 255 已经分给了字节。",
            ),
            Mistake(
                lambda word, merges: bytes_of(encode_word(word, merges), merges),
                "these are the right tokens. Now turn them into ids.",
                "词元是对的，还差一步：把它们换成 ID。",
            ),
        ),
        rules=(
            Rule(
                "do not replay every merge",
                "不要重放每一条合并规则",
                replays_every_merge,
                needs_whole_run=True,
            ),
        ),
    ),
    Exercise(
        "unfinished_length",
        unfinished_length,
        cut_texts,
        (
            Mistake(
                lambda data: 0 if data[-1] < 128 else len(last_character(data)),
                "a character is held back even when it is whole. Its first byte says "
                "how many bytes it needs.",
                "完整的字符也被扣下了。首字节会告诉你它一共需要几个字节。",
            ),
            Mistake(
                lambda data: 0 if data[-1] < 128 else len(last_character(data)) % 3,
                "this assumes three bytes for every character beyond ASCII. "
                "é has two, and an emoji four.",
                "你假定了 ASCII 以外的字符都是三个字节。é 是两个，表情符号是四个。",
            ),
            Mistake(
                missing_length,
                "this counts the bytes still to come, not those that have arrived.",
                "你数的是还缺几个字节，题目问的是已经到了几个。",
            ),
            Mistake(
                lambda data: max(unfinished_length(data) - 1, 0),
                "the character's first byte must be held back too. Count it.",
                "少数了一个：这个字符的首字节也要算上。",
            ),
        ),
        rules=(no_call("decode", also=("utf_8_decode",)),),
    ),
]
