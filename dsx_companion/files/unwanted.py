"""Files to leave out when a folder is read: hidden, ignored and secret ones."""

import os
import re
import stat
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

MODEL_MANIFEST = "dsx-model.json"
SECRET = "may hold a secret"

_SECRET_NAME = re.compile(
    r".*\.(pem|key|ppk|env(\.(local|dev\w*|prod\w*|staging|test|bak|old))*)(~)?"
    r"|\.env\..*|\.envrc|id_(rsa|dsa|ecdsa|ed25519)(_sk)?",
    re.IGNORECASE,
)
# The first line of a key, in any file: also as a JSON string, or with its lines joined.
PRIVATE_KEY = re.compile(
    r"-----BEGIN [A-Z0-9 ]*PRIVATE KEY( BLOCK)?-----[ \t]*(\n|\\[rn]|[\w+/]{40})"
)


def holds_model(path: Path) -> bool:
    return os.path.isfile(path / MODEL_MANIFEST)


def has_secret_name(path: Path) -> bool:
    return bool(_SECRET_NAME.fullmatch(path.name)) and not os.path.isdir(path)


class Unwanted:
    """Judges what lies under `root`, a folder that the reader named."""

    def __init__(self, root: Path, wants_hidden: bool = False) -> None:
        self.root, self.wants_hidden = Path(os.path.realpath(root)), wants_hidden
        self._rules_in = cache(_rules_in)
        # As in Git, rules hold from the top of the repository down.
        above = [self.root, *self.root.parents]
        tops = (i for i, folder in enumerate(above) if os.path.exists(folder / ".git"))
        self._top = above[next(tops, 0)]
        if self._is_ignored(self.root):  # the reader asked for it all the same
            self._top = self.root

    def why(self, path: Path) -> str | None:
        """The reason to leave out this entry of a folder that is itself wanted."""
        entry = Path(os.path.realpath(path.parent), path.name)
        if reason := self._why_by_name(entry):
            return reason
        target = Path(os.path.realpath(entry))
        if target == entry or not os.path.exists(target):
            return None
        if not target.is_relative_to(self.root):
            return "a link out of the folder"
        way = (p for p in (*target.parents[::-1], target) if self.root in p.parents)
        is_left_out = any(map(self._why_by_name, way))
        return "a link to what is left out" if is_left_out else None

    def _why_by_name(self, path: Path) -> str | None:
        if has_secret_name(path):
            return SECRET
        on_windows = getattr(path.lstat(), "st_file_attributes", 0)
        is_hidden = path.name.startswith(".") or on_windows & stat.FILE_ATTRIBUTE_HIDDEN
        if is_hidden and not self.wants_hidden:
            return "hidden"
        if holds_model(path):
            return "a saved model"
        return "in .gitignore" if self._is_ignored(path) else None

    def _is_ignored(self, path: Path) -> bool:
        """The nearest `.gitignore` with a rule for the path decides."""
        if not path.is_relative_to(self._top):
            return False
        for folder in path.parents[: len(path.parts) - len(self._top.parts)]:
            if rules := self._rules_in(folder):
                name = path.relative_to(folder).as_posix() + "/" * path.is_dir()
                if (is_ignored := rules.check_file(name).include) is not None:
                    return is_ignored
        return False


def _rules_in(folder: Path) -> Any:
    if not os.path.isfile(file := folder / ".gitignore"):
        return None
    from pathspec import GitIgnoreSpec

    patterns: list[Any] = []
    for line in file.read_text("utf-8-sig", "surrogateescape").splitlines():
        with suppress(ValueError, re.error):  # Git also passes over a faulty line
            patterns += GitIgnoreSpec.from_lines([line]).patterns
    return GitIgnoreSpec(patterns)
