"""Chapter 13."""

import re
from collections.abc import Iterator

import numpy as np

from dsx_companion.exercises.exercise import Arguments, Exercise, Mistake

_BYTE = re.compile(r"<0x([0-9A-F]{2})>")


def join_pieces(pieces: list[str]) -> str:
    return " ".join(pieces).replace(" ##", "")


def piece_lists(rng: np.random.Generator) -> Iterator[Arguments]:
    yield (["cat"],)
    yield (["a", "cat"],)
    yield (["cat", "##s"],)
    yield (["c", "#"],)
    yield (["tea", "##cup", "##s", "fell"],)
    yield ([],)
    for length in range(2, 10):
        rest = rng.choice(["un", "##do", "##ne", "it", "#", "猫", "##s"], length)
        yield (["re", *rest.tolist()],)


def piece_bytes(piece: str) -> bytes:
    byte = _BYTE.fullmatch(piece)
    return bytes.fromhex(byte[1]) if byte else piece.replace("▁", " ").encode()


def spelled(pieces: list[str]) -> str:
    return b"".join(map(piece_bytes, pieces)).decode()


def decode_pieces(pieces: list[str]) -> str:
    return spelled(pieces).removeprefix(" ")


def byte_by_byte(pieces: list[str], encoding: str) -> str:
    texts = (
        piece_bytes(p).decode(encoding if _BYTE.fullmatch(p) else "utf-8", "replace")
        for p in pieces
    )
    return "".join(texts).removeprefix(" ")


def fallback_lists(rng: np.random.Generator) -> Iterator[Arguments]:
    def as_bytes(text: str) -> list[str]:
        return [f"<0x{byte:02X}>" for byte in text.encode()]

    yield (["▁a"],)
    yield (["▁a", "▁cat", "s"],)
    yield (["▁a", *as_bytes("\n"), "b"],)
    yield (["▁caf", *as_bytes("é")],)
    yield (["▁", "▁", "▁x"],)
    yield (["▁a", "<", "b"],)
    words = [["▁the"], ["ing"], ["▁"], ["好"], as_bytes("猫"), as_bytes("🙂")]
    for length in range(2, 10):
        chosen = rng.integers(len(words), size=length)
        yield (["▁I", *(piece for i in chosen for piece in words[i])],)


def count_cuts(word: str, vocabulary: set[str]) -> int:
    ways = [1]
    for end in range(1, len(word) + 1):
        ways.append(sum(ways[s] for s in range(end) if word[s:end] in vocabulary))
    return ways[-1]


def count_pieces(word: str, vocabulary: set[str]) -> int:
    ends = range(len(word) + 1)
    return sum(word[start:end] in vocabulary for end in ends for start in range(end))


def words_and_vocabularies(rng: np.random.Generator) -> Iterator[Arguments]:
    yield "a", {"a"}
    yield "ab", {"a", "b", "ab"}
    yield "ab", {"a"}
    yield "abc", {"a", "b", "c", "ab", "bc", "abc"}
    yield "abc", {"ab", "a", "bc"}
    for length in range(4, 12):
        word = "".join(rng.choice(list("ab"), length))
        starts, sizes = rng.integers(length, size=8), rng.integers(1, 5, size=8)
        yield word, {word[i : i + n] for i, n in zip(starts, sizes, strict=True)}
    yield "a" * 40, {"a", "aa"}  # 165 million cuts: too many to list


EXERCISES = [
    Exercise(
        "join_pieces",
        join_pieces,
        piece_lists,
        (
            Mistake(
                lambda pieces: " ".join(p.removeprefix("##") for p in pieces),
                "the `##` is gone, but the space before it is still there. Such a "
                "piece continues the word.",
                "`##` 去掉了，它前面的空格却还在。带 `##` 的片段要紧接着前一个写。",
            ),
            Mistake(
                lambda pieces: "".join(p.removeprefix("##") for p in pieces),
                "the words run together. A piece with no `##` starts a new word, "
                "after a space.",
                "词都连在一起了。不带 `##` 的片段是新词的开头，前面要有空格。",
            ),
            Mistake(
                lambda pieces: " " * bool(pieces) + join_pieces(pieces),
                "the first word has a space before it.",
                "第一个词前面多了一个空格。",
            ),
            Mistake(
                lambda pieces: re.sub(" #+", "", " ".join(pieces)),
                "a lone `#` is an ordinary token. Only two of them mark a piece that "
                "continues a word.",
                "单独一个 `#` 是普通词元，两个连用才是接续的标记。",
            ),
        ),
    ),
    Exercise(
        "decode_pieces",
        decode_pieces,
        fallback_lists,
        (
            Mistake(
                spelled,
                "the text starts with the space that the tokenizer added. Take that "
                "one off.",
                "开头那个空格是分词器自己加的，应该去掉。",
            ),
            Mistake(
                lambda pieces: spelled(pieces).lstrip(),
                "every space at the start is gone, but the tokenizer added only one. "
                "The others are the text's own indentation.",
                "开头的空格全被去掉了，可分词器只加了一个，其余的是原文的缩进。",
            ),
            Mistake(
                lambda pieces: byte_by_byte(pieces, "latin-1"),
                "each byte has become a character, as `chr` makes it. Several bytes "
                "may spell one character: join them, then decode as UTF-8.",
                "每个字节都被当成了一个字符（`chr` 就是这样）。一个字符可能占好几个"
                "字节，要先拼起来，再按 UTF-8 解码。",
            ),
            Mistake(
                lambda pieces: byte_by_byte(pieces, "utf-8"),
                "each byte is decoded alone, which breaks a character that spans "
                "several. Join the bytes first.",
                "你把每个字节单独解码了，占多个字节的字符会被拆坏。应该先拼接字节。",
            ),
            Mistake(
                lambda pieces: "".join(pieces).replace("▁", " ").removeprefix(" "),
                "a token such as `<0x0A>` is left as it is written. It stands for "
                "one byte.",
                "`<0x0A>` 这样的词元被原样保留了，它代表的是一个字节。",
            ),
        ),
    ),
    Exercise(
        "count_cuts",
        count_cuts,
        words_and_vocabularies,
        (
            Mistake(
                count_pieces,
                "that counts the pieces that occur in the word. A cut is a sequence "
                "of pieces that spells the whole word.",
                "你数的是词里出现了多少个片段。一种切法，是从头接到尾的一整串片段。",
            ),
            Mistake(
                lambda word, vocabulary: min(1, count_cuts(word, vocabulary)),
                "that only finds out whether there is a cut. At each place, `unigram` "
                "keeps only the best way to get there. Add up all the ways instead.",
                "这只判断了能不能切。`unigram` 在每个位置取最好的一条，这里要把各条"
                "路的走法数加起来。",
            ),
            Mistake(
                lambda word, vocabulary: 0,
                "every count stays 0. There is one way to cut the empty start of the "
                "word: into no pieces.",
                "所有计数都停在了 0。长度为 0 的开头也有一种切法，就是一个片段都不取。",
            ),
        ),
    ),
]
