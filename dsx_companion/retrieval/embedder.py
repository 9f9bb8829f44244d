"""A sentence model: one vector for a whole text, near those of texts like it."""

from collections.abc import Iterable
from functools import partial

import tokenizers
import torch
import torch.nn.functional as F
from more_itertools import constrained_batches
from torch import Tensor, nn

from dsx_companion._checks import FilePath, as_list, utf8
from dsx_companion._torch import evaluating
from dsx_companion.checkpoints.pretrained import read_pretrained
from dsx_companion.checkpoints.sentence_model import (
    MULTILINGUAL_NAME,
    read_sentence_model,
)
from dsx_companion.fast.cores import sharing_cores
from dsx_companion.model.encoder import Encoder, encode_packed

BATCH_TOKENS = 1024  # with more, the activations overflow the processor's cache

_POOL = {
    "mean": lambda x: x.mean(dim=0),
    "cls": lambda x: x[0],
    "max": lambda x: x.amax(dim=0),
}


class Embedder:
    """An `encoder`, its `tokenizer` and its `pooling`. See `load_embedder`."""

    def __init__(
        self,
        encoder: Encoder,
        tokenizer: tokenizers.Tokenizer,
        pooling: str,
        limit: int,
        prompts: dict[str, str],
    ) -> None:
        self.encoder, self.tokenizer = encoder, tokenizer
        self.pooling, self.limit, self.prompts = pooling, limit, prompts
        self.width = encoder.config.emb_dim

    def ids(self, text: str, prompt: str = "") -> list[int]:
        """What the encoder reads: the text's ids between the model's own markers."""
        utf8(text)
        return self.tokenizer.encode_batch_fast([prompt + text])[0].ids

    def fits(self, text: str, prompt: str = "") -> bool:
        """Whether the text has at most `limit` ids."""
        return len(self.ids(text, prompt)) <= self.limit

    def embed(
        self, texts: Iterable[str], truncate: bool = False, prompt: str | None = None
    ) -> Tensor:
        """`(N, C)`: a row of length 1 for each text, whatever else is in the list.

        A text of more than `limit` ids is an error. With `truncate`, its end is lost.
        `prompt` goes before each text, as `prompts["query"]` or `prompts["passage"]`.
        """
        texts = as_list("texts", texts, "write one text as embed([text])")
        prompt = self.prompts["default"] if prompt is None else prompt
        all_ids = [self.ids(text, prompt) for text in texts]
        for row, ids in enumerate(all_ids):
            if len(ids) > self.limit and not truncate:
                raise ValueError(
                    f"text {row} has {len(ids):,} tokens, and this model reads "
                    f"{self.limit}: split it into passages, as index_files does, or "
                    "pass truncate=True to lose its end"
                )
            del ids[self.limit - 1 : -1]  # the closing marker stays
        vectors = self.encoder.embedding.token.weight.new_empty(
            len(all_ids), self.width
        )
        length_of = [len(ids) for ids in all_ids].__getitem__
        shortest_first = sorted(range(len(texts)), key=length_of)
        with evaluating(self.encoder), sharing_cores():
            for rows in constrained_batches(
                shortest_first, BATCH_TOKENS, get_len=length_of, strict=False
            ):
                states = encode_packed(self.encoder, [all_ids[row] for row in rows])
                pooled = torch.stack([_POOL[self.pooling](x) for x in states])
                vectors[list(rows)] = F.normalize(pooled, dim=-1).to(vectors.dtype)
        return vectors

    def __repr__(self) -> str:
        return (
            f"Embedder(width={self.width}, limit={self.limit}, "
            f"pooling={self.pooling!r})"
        )


def load_embedder(
    source: FilePath = MULTILINGUAL_NAME,
    *,
    copy: bool = True,
    query_prompt: str | None = None,
    passage_prompt: str | None = None,
) -> Embedder:
    """Open a sentence model. `.embed(texts)` gives `(N, C)`, with rows of length 1.

    `source` is the folder or hub name of a BERT, RoBERTa or XLM-R model in the layout
    of sentence-transformers. The default reads Chinese, English and many other
    languages, and downloads 480 MB once. A pooling or module that we do not implement
    is an error that names it. `copy` is as in `load_gpt2`. A search puts `query_prompt`
    before each query, and `passage_prompt` before each passage. They default to the
    model's own, and are kept in `.prompts`.

    `embed` refuses a text of more than `.limit` tokens, unless `truncate=True`.
    `index_files` cuts long documents into passages for you.
    """
    model = read_sentence_model(source)
    given = {"query": query_prompt, "passage": passage_prompt}
    prompts = model.prompts | {k: v for k, v in given.items() if v is not None}
    if any(prompts.values()) and not model.pools_prompt:
        raise ValueError(
            f"{source} has include_prompt=False, which load_embedder does not "
            "implement: use another model, or open this one with sentence-transformers"
        )
    tokenizer = model.open_tokenizer()
    build = partial(Encoder, n_segments=model.n_segments)
    encoder = read_pretrained(source, model.family, model.fields, build, copy)
    if model.first_position:
        table = encoder.get_submodule("embedding.position.table")
        used = table.get_parameter("weight").detach()[model.first_position :]
        encoder.embedding.position.table = nn.Embedding.from_pretrained(used, False)
    return Embedder(encoder, tokenizer, model.pooling, model.limit, prompts)
