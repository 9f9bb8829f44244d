"""A fixed list of tokens, numbered in order."""

from collections import Counter
from collections.abc import Iterable

from dsx_companion._checks import Ids, as_list, checked_ids


class Vocabulary:
    """A two-way table between tokens and ids: a token's id is its place in the list.

    An unknown token gets the id of `[UNK]` (or `<|unk|>`), or else raises an error.
    """

    def __init__(self, tokens: Iterable[str]) -> None:
        self.tokens = distinct_tokens(tokens)
        self.ids = {token: i for i, token in enumerate(self.tokens)}
        self.unknown_id = self.ids.get("[UNK]", self.ids.get("<|unk|>"))

    def __len__(self) -> int:
        return len(self.tokens)

    def encode(self, tokens: Iterable[str]) -> list[int]:
        """Look up the id of each token."""
        ids = []
        for token in token_list(tokens):
            token_id = self.ids.get(token, self.unknown_id)
            if token_id is None:
                raise ValueError(f"unknown token {token!r}: add it, or add '[UNK]'")
            ids.append(token_id)
        return ids

    def decode(self, ids: Ids) -> list[str]:
        """Look up the token of each id."""
        return [self.tokens[i] for i in checked_ids(ids, len(self))]


def token_list(tokens: Iterable[str]) -> list[str]:
    """List the tokens, if each is a string."""
    listed = as_list("tokens", tokens, "split it, or put it in a list")
    for token in listed:
        if not isinstance(token, str):  # an id, or a batch's row, would pass for [UNK]
            raise ValueError(f"each token must be a str, not {token!r:.60}")
    return listed


def distinct_tokens(tokens: Iterable[str]) -> list[str]:
    """List the tokens. A repeated one is refused: it would have two ids."""
    listed = token_list(tokens)
    if isinstance(tokens, set | frozenset):
        listed.sort()  # a set's order, and so its ids, would change from run to run
    for token, count in Counter(listed).items():
        if count > 1:
            raise ValueError(f"the token {token!r} is listed {count} times: keep one")
    return listed
