"""A reader's own texts: files, folders and JSON Lines, however they were saved."""

import os
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

from dsx_companion._checks import FilePath, user_path
from dsx_companion.files.converters import FORMATS
from dsx_companion.files.converting import Convert, Unreadable, convert, read_converted
from dsx_companion.files.corpora import CORPORA, load_corpus
from dsx_companion.files.decoding import EncodingError, decode, split_encoding
from dsx_companion.files.documents import (
    Document,
    is_json,
    record_documents,
    split_at_markers,
)
from dsx_companion.files.records import OtherShape, RecordReader
from dsx_companion.files.sources import FileFinder
from dsx_companion.files.tables import CSV_SUFFIXES, parquet_as_json
from dsx_companion.files.text_file import TextFile, listed
from dsx_companion.files.unwanted import PRIVATE_KEY, SECRET

MAX_MEGABYTES = 200


def read_text(
    source: FilePath | Iterable[FilePath],
    encoding: str | None = None,
    *,
    on_fault: Callable[[str], object] | None = None,
    _convert: Convert = convert,
) -> TextFile:
    """Read a file, a folder, a pattern such as `"notes/*.md"`, or a list of those.

    `"songci"` and `"shakespeare"` are the shipped corpora. JSON, CSV and Parquet give
    the `text` or the `messages` of each record. PDF, Word, HTML and notebooks give the
    text that a person sees. The limit is 200 MB in all. Hidden files, links out of a
    folder and whatever `.gitignore` lists are skipped, unless you name them. A file
    that may hold a secret, such as a private key, is read only if you name it alone.

    The encoding is detected unless `encoding` names it. A bad byte is an error, which
    `encoding="utf-8:replace"` turns into U+FFFD. A byte order mark is dropped, and
    every line ends in a plain newline. If you pass `on_fault`, an unreadable file among
    several is skipped, and `on_fault` is called with the error's message.

    The result has `.text`, with `<|endoftext|>` between documents, and `.documents`,
    `.encoding` and `.skipped`. Printing it gives a summary.
    """
    sources = _as_list(source)
    name = listed([s if s in CORPORA else user_path(s) for s in sources])
    _, errors = split_encoding(encoding)
    finder = FileFinder(on_fault, named=set(map(user_path, sources)))
    paths = _within_limit(finder, sources, name)

    wholes: list[Document] = []
    encodings, room = {}, MAX_MEGABYTES * 2**20
    for path in paths:
        alone, n_blank_pages = str(path) == name, 0
        try:
            if isinstance(path, str):
                whole, codec = Document(path, load_corpus(path)), "utf-8"
            elif path.suffix.lower() in FORMATS:
                whole, codec, n_blank_pages = read_converted(path, encoding, _convert)
                if (room := room - len(whole.text.encode())) < 0:
                    raise _TooLarge(name)
            elif path.suffix.lower() == ".parquet":
                text = parquet_as_json(_read_bytes(path, room, name), str(path), room)
                whole, codec = Document(str(path), text), "utf-8"
                room -= len(text)
            else:
                data = _read_bytes(path, room, name)
                room -= len(data)
                text, codec = decode(data, str(path), encoding)
                del data  # a large file should be held once, not twice
                whole = Document(str(path), text)
            if not alone and PRIVATE_KEY.search(whole.text):
                finder.skip(path, SECRET)
                continue
            found = _wholes_of(whole, codec, errors, finder, alone)
        except Unreadable as error:
            if alone:
                raise ValueError(f"cannot read {path} {error}") from None
            finder.skip(path, error.reason)
            continue
        except (ValueError, OSError) as error:
            if len(paths) == 1 or isinstance(error, _TooLarge):
                raise
            if isinstance(error, EncodingError):
                error.args = (
                    f"{error} (--encoding applies to every file: use it only if all "
                    f"{len(paths):,} have that encoding)",
                )
            if on_fault is None:
                raise
            on_fault(str(error))
            continue
        if n_blank_pages:
            finder.skip(path, "only its pages with no text")
        if found:
            wholes += found
            encodings[str(path)] = codec

    skipped = list(finder.skipped)
    if not wholes:
        note = f" (skipped {listed(skipped)})" if skipped else ""
        raise ValueError(f"{name} has no text{note}: name files with text in them")
    return TextFile(name, encodings, skipped, wholes)


def _as_list(source: Any) -> list[FilePath]:
    is_one = isinstance(source, str | bytes) or not isinstance(source, Iterable)
    sources = [source] if is_one else list(source)
    if not sources:
        raise ValueError("the list of files is empty: name a file or a folder")
    for each in sources:
        if not isinstance(each, str | os.PathLike):
            raise ValueError(f"expected a path, not {type(each).__name__}")
    return sources


def _within_limit(
    finder: FileFinder, sources: list[FilePath], name: str
) -> list[Path | str]:
    """Every file to read. Too much is refused here, before any of it is read."""
    paths, size = [], 0
    for source in sources:
        for path in finder.find(source, alone=len(sources) == 1):
            paths.append(path)
            if isinstance(path, Path) and path.suffix.lower() not in FORMATS:
                size += path.stat().st_size
            if size > MAX_MEGABYTES * 2**20:
                raise _TooLarge(name)
    return paths


def _read_bytes(path: Path, room: int, name: str) -> bytes:
    with path.open("rb") as file:
        # A pipe does not tell its size beforehand.
        data = file.read() if path.is_file() else file.read(room + 1)
    if len(data) > room:
        raise _TooLarge(name)
    return data


def _wholes_of(
    whole: Document, encoding: str, errors: str, finder: FileFinder, alone: bool
) -> list[Document]:
    """A plain file as one document, or its records; none if it is skipped."""
    name, text = whole.name, whole.text
    reader = RecordReader(name, encoding, errors)
    try:
        wholes = [whole] if whole.starts else record_documents(text, name, reader)
    except OtherShape as error:
        if not alone and name.lower().endswith(CSV_SUFFIXES):  # some other table
            return [whole]
        if not alone and name.lower().endswith((".json", ".parquet")):  # a config file
            finder.skip(name, "no texts or messages")
            return []
        if is_json(text, "a.txt"):
            raise
        raise OtherShape(
            f"{error}; to read the file as it stands, rename it to end in .txt"
        ) from None

    wholes = [whole for whole in wholes if any(split_at_markers(whole))]
    if not wholes and alone:
        raise ValueError(f"{name} is empty: name a file with some text in it")
    if not wholes:
        finder.skip(name, "empty")
    elif reader.unread:
        finder.skip(name, f"only these parts: {', '.join(reader.unread):.200}")
    return wholes


class _TooLarge(ValueError):
    def __str__(self) -> str:
        [name] = self.args
        return (
            f"{name} is larger than the limit of {MAX_MEGABYTES} MB: use a part of it"
        )
