"""How many tokens a reader's files take, and what the tokenizer loses of them."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from functools import cache

from dsx_companion._checks import utf8
from dsx_companion.files.read import TextFile
from dsx_companion.text.tokenizer import BaseTokenizer


@dataclass
class TokenCount:
    """A text's `characters` and `tokens`, and the characters that the tokenizer loses.

    The `unknown` ones become an unknown token, and the `lost` ones no token at all.
    `files` has a count for each file.
    """

    characters: int = 0
    tokens: int = 0
    unknown: int = 0
    lost: int = 0
    files: dict[str, "TokenCount"] = field(default_factory=dict, repr=False)

    @property
    def characters_per_token(self) -> float | None:
        """None if there is no token."""
        return self.characters / self.tokens if self.tokens else None


def count_tokens(
    tokenizer: BaseTokenizer,
    text: str | TextFile,
    on_progress: Callable[[int], object] | None = None,
) -> TokenCount:
    """Count the tokens of a string, or of the files that `read_text` returned.

    The result has `.tokens`, `.characters` and `.characters_per_token`. Each document
    is counted as `encode` would count it. `.unknown` counts the characters that become
    an unknown token, and `.lost` those that get no token. Neither counts whitespace, or
    what is only normalised, such as a capital. `.files` has these counts for each file.

    After each part of the text, `on_progress` is called with that part's length.
    """
    if not isinstance(tokenizer, BaseTokenizer) or not isinstance(text, str | TextFile):
        raise ValueError(
            f"expected a tokenizer and a str, not {type(tokenizer).__name__} and "
            f"{type(text).__name__}: load_tokenizer opens one by its name; for files, "
            "use read_text(path)"
        )
    documents: Iterable[tuple[str, str]]
    if isinstance(text, TextFile):
        documents = ((each.name, each.text) for each in text.each_document())
    else:
        utf8(text)
        documents = [("", text)]

    total, loses = TokenCount(), cache(tokenizer.loses)
    for name, part, ids, unknown in tokenizer.encode_chunks(documents):
        lost = set(filter(loses, set(part)))
        n_lost = sum(map(lost.__contains__, part)) if lost else 0
        of_file = [total.files.setdefault(name, TokenCount())] if name else []
        for count in (total, *of_file):
            count.characters += len(part)
            count.tokens += len(ids)
            count.unknown += sum(map(len, unknown))
            count.lost += n_lost
        if on_progress:
            on_progress(len(part))
    return total
