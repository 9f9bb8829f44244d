"""Hybrid search: each passage's cosine with the query, plus its keyword score."""

import hashlib
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import partial
from itertools import islice
from typing import Any, NamedTuple

import numpy as np
import torch
from more_itertools import chunked
from torch import Tensor

from dsx_companion._checks import FilePath, check_int, utf8
from dsx_companion.checkpoints.hub import weight_files
from dsx_companion.checkpoints.sentence_model import (
    MULTILINGUAL_NAME,
    read_sentence_model,
)
from dsx_companion.display import tell
from dsx_companion.files.documents import Document
from dsx_companion.files.read import read_text
from dsx_companion.language import tr
from dsx_companion.retrieval.cache import CACHE_VERSION, Cache, cache_folder
from dsx_companion.retrieval.embedder import Embedder, load_embedder
from dsx_companion.retrieval.keywords import Keywords
from dsx_companion.retrieval.passages import passages, titled_paragraphs
from dsx_companion.training.progress import bar

MAX_PARAGRAPHS = 200_000
MAX_CHARACTERS = 20_000_000
PARAGRAPHS_AT_ONCE = 128  # between two saves, and so the most that Ctrl-C loses


@dataclass(frozen=True)
class Hit:
    """A passage's `text`, which starts on `line` of `file`, and its `score`.

    The score is the `cosine` plus a bonus for shared words. `place` says where to look,
    as `"line 7"`, `"page 2"`, `"cell 3"` or `"paragraph 4"`.
    """

    file: str
    line: int
    score: float
    text: str
    place: str
    cosine: float


class _Passage(NamedTuple):
    """A paragraph or a part of one, at `offset` in its document."""

    document: Document
    offset: int
    text: str
    title: str


class Index:
    """Passages and their `vectors`, `(N, C)`. See `index_files`."""

    def __init__(
        self, embedder: Embedder, found: list[_Passage], vectors: Tensor
    ) -> None:
        self.embedder, self._passages, self.vectors = embedder, found, vectors
        self._keywords = Keywords(f"{each.title}\n{each.text}" for each in found)

    def search(self, query: str, top: int = 5) -> list[Hit]:
        """The `top` passages for `query`, by meaning and words, the best first."""
        check_query(query, top)
        embedder, prompt = self.embedder, self.embedder.prompts["query"]
        if not embedder.fits(query, prompt):
            raise ValueError(
                f"the query has {len(embedder.ids(query, prompt)):,} tokens, and this "
                f"model reads {embedder.limit}: shorten it"
            )
        vector = embedder.embed([query], prompt=prompt)[0]
        # Rounded, so that copies of a passage tie, and come in the files' order.
        cosines = (self.vectors @ vector).double().numpy().round(5)  # (N,)
        scores = (cosines + self._keywords.scores(query)).round(5)
        best = np.argsort(-scores, kind="stable")[:top]
        return [self._hit(i, scores[i].item(), cosines[i].item()) for i in best]

    def _hit(self, row: int, score: float, cosine: float) -> Hit:
        document, offset, text, _ = self._passages[row]
        line, place = document.line_at(offset), document.place_at(offset)
        return Hit(document.name, line, score, text, place, cosine)

    def __len__(self) -> int:
        return len(self._passages)

    def __repr__(self) -> str:
        n_files = len({each.document.name for each in self._passages})
        return f"Index(passages={len(self)}, files={n_files})"


def search(
    query: str, paths: FilePath | Iterable[FilePath], top: int = 5, **options: Any
) -> list[Hit]:
    """The `top` passages of these files that best match `query`, in meaning and words.

    This is `dsx search`. Each hit has a `file`, `place`, `line`, `score` and `text`,
    and the best comes first. `paths` and `options` are as in `index_files`, which
    is the quicker way to ask many questions.
    """
    check_query(query, top)  # before the wait for the files' vectors
    options.setdefault("copy", False)  # the model does not outlive this call
    return index_files(paths, **options).search(query, top)


def check_query(query: str, top: int) -> None:
    check_int("top", top)
    if not utf8(query) or query.isspace():
        raise ValueError("the query is empty: say in a few words what you look for")


def index_files(
    paths: FilePath | Iterable[FilePath],
    model: FilePath = MULTILINGUAL_NAME,
    *,
    encoding: str | None = None,
    cache: bool = True,
    progress: bool = True,
    copy: bool = True,
    query_prompt: str | None = None,
    passage_prompt: str | None = None,
) -> Index:
    """Cut files into passages and embed them, for `.search(query, top=5)`.

    `.search` gives a list of hits, the best first, as `search` does. `paths` and
    `encoding` are as in `read_text`; `model`, `copy` and the prompts are as in
    `load_embedder`. An unreadable file among several is skipped, and named on stderr.

    Vectors are cached in `~/.cache/dsx` or `DSX_CACHE_DIR`, so a second call embeds
    only the paragraphs that changed. The limit is 200,000 paragraphs and 20 million
    characters.
    """
    store = Cache(cache_folder() if cache else None)
    files = read_text(paths, encoding, on_fault=_tell_left_out, _convert=store.convert)
    if progress:
        tell(repr(files))
    found = _paragraphs_within_limit(files.documents, files.name)
    model_key = _model_key(model)
    embedder = load_embedder(
        model, copy=copy, query_prompt=query_prompt, passage_prompt=passage_prompt
    )
    # If the model's files were replaced just now, the key is stale: skip the cache.
    if model_key != _model_key(model):
        store = Cache(None)

    stem = model_key + utf8(embedder.prompts["passage"])
    keys = [
        hashlib.sha256(stem + f"\0{p.title}\0{p.text}".encode()).digest() for p in found
    ]
    entries = store.get(keys)
    new = {key: p for key, p in zip(keys, found, strict=True) if key not in entries}
    for done in _embedded(embedder, new, progress):
        store.put(done)
        entries |= done

    rows = np.frombuffer(b"".join(entries[key] for key in keys), _row(embedder))
    spans = iter(rows["span"].tolist())
    parts = [
        _Passage(document, offset + start, text[start:end], title)
        for key, (document, offset, text, title) in zip(keys, found, strict=True)
        for start, end in islice(spans, len(entries[key]) // rows.itemsize)
    ]
    if not parts:
        raise ValueError(f"{files.name} has no words: name files with text in them")
    return Index(embedder, parts, torch.from_numpy(rows["vector"].copy()))


def _tell_left_out(fault: str) -> None:
    tell(tr(f"dsx: not searched: {fault}", f"dsx：未搜索：{fault}"))


def _paragraphs_within_limit(documents: list[Document], name: str) -> list[_Passage]:
    excess = f"{MAX_CHARACTERS:,} characters"
    if sum(len(document.text) for document in documents) <= MAX_CHARACTERS:
        every = (_Passage(d, *each) for d in documents for each in titled_paragraphs(d))
        found = list(islice(every, MAX_PARAGRAPHS + 1))
        if len(found) <= MAX_PARAGRAPHS:
            return found
        excess = f"{MAX_PARAGRAPHS:,} paragraphs"
    raise ValueError(
        f"{name} has more than {excess}: search a part of it, or keep its vectors in "
        "a vector store such as FAISS, Qdrant, Milvus or pgvector"
    )


def _model_key(source: FilePath) -> bytes:
    """A hash that changes with anything that decides a vector.

    Hashing the weights would take as long as a search, so we hash file sizes and times.
    """
    model = read_sentence_model(source)
    stats = (path.stat() for path in [model.tokenizer_file, *weight_files(source)])
    stamps = [(s.st_size, s.st_mtime_ns, s.st_ctime_ns, s.st_ino) for s in stats]
    return hashlib.sha256(ascii((CACHE_VERSION, model, stamps)).encode()).digest()


def _row(embedder: Embedder) -> np.dtype:
    """A passage in the cache: where it lies in its paragraph, and its vector."""
    return np.dtype([("span", "<i4", (2,)), ("vector", "<f4", (embedder.width,))])


def _embedded(
    embedder: Embedder, texts: dict[bytes, _Passage], progress: bool
) -> Iterator[dict[bytes, bytes]]:
    """The cache's entries for these paragraphs, a few at a time."""
    label = tr("Embedding paragraphs", "正在嵌入段落")
    with bar(label, len(texts), progress and bool(texts)) as shown:
        for keys in chunked(texts, PARAGRAPHS_AT_ONCE):
            spans, parts = {}, []
            for key in keys:
                text, before = texts[key].text, _before(embedder, texts[key].title)
                spans[key] = list(passages(text, partial(embedder.fits, prompt=before)))
                parts += [before + text[start:end] for start, end in spans[key]]
            vectors = iter(embedder.embed(parts, prompt="").numpy())
            rows = {key: [(span, next(vectors)) for span in spans[key]] for key in keys}
            yield {key: np.array(rows[key], _row(embedder)).tobytes() for key in keys}
            shown.update(len(keys))


def _before(embedder: Embedder, title: str) -> str:
    """The prefix of a passage: the prompt, and a title cut to a third of the limit."""
    title = title[-200:]
    while title and len(embedder.ids(title)) > embedder.limit // 3:
        title = title[1 + len(title) // 8 :]
    return embedder.prompts["passage"] + (f"{title}: " if title else "")
