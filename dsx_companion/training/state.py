"""What a run remembers between two steps, apart from tensors. No PyTorch."""

import hashlib
from collections import defaultdict
from copy import deepcopy
from dataclasses import dataclass, field
from typing import Any, TypeVar

from dsx_companion._checks import FilePath, utf8
from dsx_companion.checkpoints.manifest import RESUME
from dsx_companion.checkpoints.store import Store
from dsx_companion.files.read import TextFile
from dsx_companion.training.recipe import Recipe

ANEW = "or start a new run in another folder"

AnyStore = TypeVar("AnyStore", bound=Store)


@dataclass
class History:
    """The training loss and the held-out loss, at ten points of a run."""

    steps: list[int] = field(default_factory=list)
    train: list[float] = field(default_factory=list)
    held_out: list[float] = field(default_factory=list)
    recent: list[float] = field(default_factory=list)  # of the last few batches


@dataclass
class State:
    """What a run began with and how far it has come, as the manifest's `run` has it.

    It is saved in a folder that people share, so it holds no passage of the data.
    """

    recipe: Recipe
    text: str  # the checksum of all the data
    files: list[str] = field(default_factory=list)  # and of each file, without its name
    encoding: str | None = None
    device: str | None = None
    source: str | None = None  # the model that it started from
    weights: str | None = None  # and the checksum of its weights
    frozen: list[str] = field(default_factory=list)
    max_scored: int = 0  # the held-out tokens on which fine-tuning is scored
    tokens: list[str] = field(default_factory=list)  # that were added, in hexadecimal
    steps_done: int = 0
    history: History = field(default_factory=History)

    @staticmethod
    def new(recipe: Recipe, text: str, data: object, device: object) -> "State":
        """The state before the first step. `text` is all the text in `data`."""
        checksum = hashlib.sha256(utf8(text)).hexdigest()
        files = list(_file_checksums(data).values())
        return State(recipe, checksum, files, device=str(device) if device else None)

    @staticmethod
    def saved_in(store: Store) -> "State":
        if not store.manifest:
            raise ValueError(
                f"no saved model: there is no run to resume in {store.out}; name the "
                "folder that this command wrote with --out"
            )
        if RESUME in store.files:
            try:
                store.checked_file(RESUME)
            except ValueError:
                raise ValueError(
                    f"cannot resume: {store.path / store.files[RESUME]['name']} is "
                    "missing or damaged; a finished model loads without it, and "
                    "--overwrite trains it again from the start"
                ) from None
        if not (run := deepcopy(store.manifest.get("run"))):
            raise ValueError(
                f"cannot resume: save_model has replaced the run's model in {store.out}"
                "; go on from it with train(text, model=folder)"
            )
        fields = {name: run[name] for name in State.__annotations__ if name in run}
        fields["recipe"] = Recipe(**run["recipe"])
        fields["history"] = History(**run["history"])
        return State(**fields)

    def resumed(self, store: Store, flags: dict[str, Any], data: object) -> "State":
        """Return the saved state, after checking that its flags and text match."""
        saved = State.saved_in(store)
        for name, value in flags.items():
            if value != (its_own := getattr(saved.recipe, name)):
                flag = f"--{name.replace('_', '-')}"
                raise ValueError(
                    f"the run in {store.out} has {flag} {its_own}, not {value}: leave "
                    f"{flag} out to resume it, {ANEW}"
                )
        if self.text != saved.text:
            raise ValueError(
                f"the text is not the one that the run in {store.out} began with"
                f"{_what_changed(data, saved.files)}: resume with that text, {ANEW}"
            )
        saved.device = self.device or saved.device
        return saved


def open_store(
    kind: type[AnyStore], out: FilePath | None, resume: bool, overwrite: bool
) -> AnyStore | None:
    """The run's folder, if it has one and may write there."""
    if resume and (out is None or overwrite):
        raise ValueError("to resume, pass the folder `out` and not `overwrite`")
    if store := None if out is None else kind(out):
        store.check_vacant(overwrite or resume)
    return store


def _what_changed(data: object, saved: list[str]) -> str:
    sums, known = _file_checksums(data), set(saved)
    if new := [name for name in sums if known and sums[name] not in known]:
        return f" ({new[0]} is new or has changed)"
    return f" (it had {len(saved)} files)" if 0 < len(sums) < len(saved) else ""


def _file_checksums(data: object) -> dict[str, str]:
    sums: dict[str, Any] = defaultdict(hashlib.sha256)
    for document in data.each_document() if isinstance(data, TextFile) else ():
        sums[document.name].update(document.text.encode())
    return {name: digest.hexdigest()[:8] for name, digest in sums.items()}
