"""Which files a path, a folder or a pattern stands for, and what is left out."""

import os
import re
import unicodedata
from collections.abc import Callable, Collection, Iterable, Iterator
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path

from dsx_companion._checks import FilePath, user_path
from dsx_companion.files.converters import FORMATS
from dsx_companion.files.corpora import CORPORA
from dsx_companion.files.decoding import HEAD_BYTES, is_binary
from dsx_companion.files.tables import holds_conversations
from dsx_companion.files.unwanted import SECRET, Unwanted, has_secret_name, holds_model

# A file with such a name is meant as text, so a fault in it is an error, not a skip.
TEXT_SUFFIXES = (".txt", ".md", ".jsonl", ".ndjson")
# These can start as plain ASCII: drawing commands, encoded pictures, tensors' names.
NOT_TEXT_SUFFIXES = (".rtf", ".svg", ".ps", ".eps", ".safetensors")

# The summary names every file skipped for one of these reasons, however many there are.
ALWAYS_NAMED = {
    SECRET: "可能含有密钥",
    "a link out of the folder": "链接指向文件夹之外",
    "a link to what is left out": "链接指向被跳过的内容",
    "too large to convert": "太大，无法转换",
    "damaged or locked": "已损坏或已加密",
    "no text; a scan needs OCR": "没有文字，扫描件需要先做 OCR",
    "only its pages with no text": "仅其中没有文字的页",
}
REASONS_IN_CHINESE = {
    **ALWAYS_NAMED,
    "in .gitignore": "被 .gitignore 忽略",
    "hidden": "隐藏",
    "not text": "不是文本",
    "empty": "没有内容",
    "a saved model": "已保存的模型",
    "a broken link": "链接已失效",
    "another name for an earlier one": "与前面的某一项是同一个",
    "the corpus of this name was read; add ./ for the folder": (
        "读取的是同名语料；要读文件夹，请在前面加 ./"
    ),
    "no texts or messages": "其中没有文本或对话",
    "only these parts": "仅跳过这些内容：",
}


class MissingPath(FileNotFoundError):
    """A source that is not a file, a folder, a pattern or a corpus."""


@dataclass(frozen=True)
class Skipped:
    """A file or folder that was left out, and the `reason`, in English."""

    name: str
    reason: str

    def __str__(self) -> str:
        return f"{self.name} ({self.reason})"

    def in_chinese(self) -> str:
        reason, _, parts = self.reason.partition(": ")
        return f"{self.name}（{REASONS_IN_CHINESE[reason]}{parts}）"


@dataclass
class FileFinder:
    """Finds each file once, and lists in `skipped` what it passes over.

    A file or folder that cannot be opened is an error, unless `on_fault` takes it.
    """

    on_fault: Callable[[str], object] | None = None
    named: Collection[Path] = ()  # these are read even if they are hidden or ignored
    skipped: dict[Skipped, None] = field(default_factory=dict)  # a set, in order
    _seen: dict[str, Path] = field(default_factory=dict)

    def find(self, source: FilePath, alone: bool) -> Iterator[Path | str]:
        """The paths that `source` stands for, or the name of a corpus.

        A file that is named `alone` is tried whatever it looks like.
        """
        if not os.fspath(source):
            raise ValueError("the path is empty: name a file or a folder")
        path = user_path(source)
        if source in CORPORA and not path.is_file():
            if path.is_dir() and not holds_model(path):
                self.skip(
                    path, "the corpus of this name was read; add ./ for the folder"
                )
            yield str(source)
        elif not os.path.exists(path):
            yield from self._matches(path)
        elif not path.is_dir() and (alone or not path.is_file()):  # a pipe, perhaps
            yield path
        else:
            yield from self._visit(path, Unwanted(path))

    def skip(self, name: Path | str, reason: str) -> None:
        self.skipped[Skipped(str(name), reason)] = None

    def _matches(self, pattern: Path) -> Iterator[Path]:
        # What exists is taken as it is spelled, even a folder called "notes [old]".
        base = next(filter(os.path.isdir, pattern.parents), Path(pattern.anchor))
        rest = pattern.relative_to(base)
        if not re.search(r"[*?\[]", str(rest)):
            raise MissingPath(
                f"{pattern} does not exist: name a text file, a folder, or "
                f"{' or '.join(CORPORA)}"
            )
        if any("**" in part and part != "**" for part in rest.parts):
            raise ValueError(f"in {pattern}, ** must stand alone, as in notes/**/*.md")
        try:
            matches = _in_order(base.glob(str(rest)))
        except RecursionError:
            raise ValueError(f"{base} is too deep for **: name the folder") from None
        if not matches:
            raise FileNotFoundError(f"no file matches {pattern}: check the pattern")

        wants_hidden = any(part.startswith(".") for part in rest.parts)
        why, unwanted = cache(Unwanted(base, wants_hidden).why), Unwanted(base)
        matched = set(matches)
        for match in matches:
            if matched.intersection(match.parents):  # its folder matched too
                continue
            path = base
            for part in match.relative_to(base).parts:
                path /= part
                if reason := why(path):
                    self.skip(path, reason)
                    break
            else:
                yield from self._visit(match, unwanted)

    def _visit(self, top: Path, unwanted: Unwanted) -> Iterator[Path]:
        waiting = [top]  # and no recursion, which a deep folder would exhaust
        while waiting:
            path = waiting.pop()
            try:
                is_named = path == top or path in self.named
                if not is_named and (reason := unwanted.why(path)):
                    self.skip(path, reason)
                elif has_secret_name(path):  # a shell may have named it, for `notes/*`
                    self.skip(path, SECRET)
                elif not self._is_new(path):  # this also ends a loop of links
                    continue
                elif not os.path.exists(path):
                    self.skip(path, "a broken link")
                elif holds_model(path):
                    self.skip(path, "a saved model")
                elif path.is_dir():
                    waiting += reversed(_in_order(path.iterdir()))
                elif _is_text(path):
                    yield path
                else:
                    self.skip(path, "not text")
            except OSError as error:
                if self.on_fault is None:
                    raise
                self.on_fault(str(error))

    def _is_new(self, path: Path) -> bool:
        real = os.path.realpath(path)
        if real not in self._seen:
            self._seen[real] = path
            return True
        if self._seen[real] != path:
            self.skip(path, "another name for an earlier one")
        return False


def _in_order(paths: Iterable[Path]) -> list[Path]:
    """By code point, whatever the system's rules for case and for storing accents."""

    def spelling(path: Path) -> list[tuple[str, str]]:
        return [(unicodedata.normalize("NFC", part), part) for part in path.parts]

    return sorted(paths, key=spelling)


def _is_text(path: Path) -> bool:
    suffix = path.suffix.lower()
    if not path.is_file() or suffix in NOT_TEXT_SUFFIXES:
        return False
    if suffix == ".parquet":
        return holds_conversations(path)
    if suffix in TEXT_SUFFIXES or suffix in FORMATS:
        return True
    with path.open("rb") as file:
        return not is_binary(file.read(HEAD_BYTES))
