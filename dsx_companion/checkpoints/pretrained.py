"""Loading a published model's weights into our `GPT` or an encoder."""

import dataclasses
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import torch
from safetensors import SafetensorError, safe_open
from safetensors.torch import load_file
from torch import Tensor

from dsx_companion._checks import FilePath
from dsx_companion.checkpoints.families import Family, read_settings
from dsx_companion.checkpoints.hub import GPT2_NAME, read_config, weight_files
from dsx_companion.checkpoints.precision import Dtype, chosen_types
from dsx_companion.checkpoints.weights import blank, fill, stored_weights
from dsx_companion.fast.accelerate import Model
from dsx_companion.model.config import GPTConfig
from dsx_companion.model.gpt import GPT

_HEAD = "lm_head.weight"
_NOT_WEIGHTS = ("attn.bias", "attn.masked_bias", "rotary_emb.inv_freq")  # of old files


def load_gpt2(source: FilePath = GPT2_NAME, *, copy: bool = True) -> GPT:
    """GPT-2 as a float32 `GPT` in eval mode, from a hub name or a folder.

    A name is downloaded once (548 MB for the default) and then read from the cache
    with no network; `HF_ENDPOINT` names a mirror. A folder holds `config.json` and
    `model.safetensors`, or its shards. Other sizes follow from their config.

    Edit or train the model, and the files stay as they are. With `copy=False` it
    starts sooner but reads the files in place, so nothing may overwrite them meanwhile.
    Unlike `load_model`, it needs no tokenizer, and gives the model no `stop_ids`.
    """
    settings = read_config(source)
    if (kind := settings.get("model_type")) != "gpt2":
        raise ValueError(
            f"{source} is not a GPT-2: its model_type is {kind!r}; open it with "
            "load_model"
        )
    return read_gpt(source, *read_settings(settings, source), copy)


def read_gpt(
    source: FilePath,
    family: Family,
    fields: dict[str, Any],
    copy: bool,
    dtype: Dtype = None,
) -> GPT:
    # Generation multiplies one row at a time, which is faster with rearranged matrices.
    return read_pretrained(source, family, fields, GPT, copy, dtype, rearrange=True)


def read_pretrained(
    source: FilePath,
    family: Family,
    fields: dict[str, Any],
    build: Callable[[GPTConfig], Model],
    copy: bool = True,
    dtype: Dtype = None,
    rearrange: bool = False,
) -> Model:
    """Build a model from these config fields, and load the weights of `source`."""
    try:  # before a download
        config = GPTConfig(**fields)
        blank(build, dataclasses.replace(config, n_layers=1))
    except (ValueError, RuntimeError, TypeError) as error:  # PyTorch's, for a huge size
        cause = str(error).partition("\n")[0]
        raise ValueError(f"the config.json of {source} is damaged: {cause}") from None
    stored = _Stored(source, family, config.n_layers)
    if config.tie_weights:
        is_tied = stored.tie(f"{family.layers['embedding.token']}.weight")
        config = dataclasses.replace(config, tie_weights=is_tied)
    model = blank(build, config)
    types = chosen_types(model, stored.types(), dtype)
    blanks = {name: w.to(types[name]) for name, w in stored_weights(model).items()}
    return fill(model, _take_all(stored, blanks, copy, rearrange or copy))


def _take_all(
    stored: "_Stored", blanks: dict[str, Tensor], copy: bool, rearrange: bool
) -> dict[str, Tensor]:
    """Take a tensor for each of `blanks`. An unused tensor of a block is an error."""
    source, family, weights = stored.source, stored.family, {}
    for name, empty in blanks.items():
        keys, scale = keys_in_file(name, family), _scales_in_file(name, family)
        if missing := [key for key in keys + scale if key not in stored.headers]:
            raise _mismatch(source, f"{missing[0]} is missing")
        is_matrix = name.startswith("blocks.") and empty.ndim == 2
        turned = is_matrix and family.in_by_out
        by_column = is_matrix and rearrange and empty.dtype is torch.float32
        weight = stored.take(keys, empty.dtype, turned, by_column, copy)
        if weight is None or not _fits(weight.shape, empty.shape):
            raise _mismatch(source, f"{' or '.join(keys)} has the wrong shape")
        for key in scale:  # scaling a layer's outputs is scaling its rows
            if stored.headers[key].shape != weight.shape[:1]:
                raise _mismatch(source, f"{key} has the wrong shape")
            weight = (weight.t() * stored.read(key).float()).t()
        weights[name] = weight.view(empty.shape) if weight.ndim > empty.ndim else weight
    for key in stored.keys_under(f"{family.blocks}."):
        if not key.endswith((*_NOT_WEIGHTS, *family.scales.values())):
            raise _mismatch(source, f"it has no place for {key}")
    return weights


def _fits(found: torch.Size, wanted: torch.Size) -> bool:
    """Whether the shapes match. Extra axes, as of a convolution, may be flattened."""
    return found == wanted or (
        len(found) > len(wanted) and found.numel() == wanted.numel()
    )


def keys_in_file(name: str, family: Family) -> list[str]:
    """`blocks.3.attention.qkv.weight` is made of `h.3.attn.c_attn.weight`."""
    if name in family.layers:  # a tensor that belongs to no layer
        return [family.layers[name]]
    block, layer, kind = _split(name, family)
    return [f"{block}{part}.{kind}" for part in family.layers[layer].split()]


def _scales_in_file(name: str, family: Family) -> list[str]:
    block, layer, _ = _split(name, family)
    return [block + key for key in family.scales.get(layer, "").split()]


def _split(name: str, family: Family) -> tuple[str, str, str]:
    """Split our name into three parts, such as `h.3.`, `attention.qkv` and `weight`."""
    layer, _, kind = name.rpartition(".")
    if not layer.startswith("blocks."):
        return "", layer, kind
    _, number, layer = layer.split(".", 2)
    return f"{family.blocks}.{number}.", layer, kind


class _Stored:
    """The tensors in some safetensors files that have not been loaded yet, by name."""

    def __init__(self, source: FilePath, family: Family, n_layers: int) -> None:
        self.source, self.family, prefix = source, family, family.prefix
        self.headers: dict[str, Tensor] = {}  # only the shapes and the types
        self.maps: dict[Path, Any] = {}  # each file, for the tensors that stay in it
        self.places: dict[str, tuple[Path, str]] = {}
        self.path, self.n_read = Path(), 0  # the open file, and the bytes read of it
        for path in weight_files(source):
            try:
                # Listing the tensors touches pages, so we use a map that we then drop.
                self.maps[path], tensors = safe_open(path, "pt"), load_file(path)
            except SafetensorError:
                raise ValueError(
                    f"{path} is damaged; download or save it again"
                ) from None
            for key, tensor in tensors.items():
                self.headers[key.removeprefix(prefix)] = tensor.to("meta")
                self.places[key.removeprefix(prefix)] = path, key
        start = f"{family.blocks}."
        numbers = {key[len(start) :].split(".")[0] for key in self.keys_under(start)}
        if len(numbers) != n_layers:
            raise _mismatch(source, f"there are not {n_layers} layers")

    def keys_under(self, start: str) -> list[str]:
        return [key for key in self.headers if key.startswith(start)]

    def types(self) -> set[torch.dtype]:
        weights = (key for key in self.headers if not key.endswith(_NOT_WEIGHTS))
        return {self.headers[key].dtype for key in weights}

    def tie(self, table: str) -> bool:
        """Whether the table and the head are tied. The file may store either one."""
        if _HEAD not in self.headers:
            return True
        if table not in self.headers:
            self.headers[table] = self.headers[_HEAD]
            self.places[table] = self.places[_HEAD]
            return True
        return torch.equal(self.read(table), self.read(_HEAD))

    def take(
        self,
        keys: list[str],
        dtype: torch.dtype,
        turned: bool,
        by_column: bool,
        copy: bool,
    ) -> Tensor | None:
        """These tensors concatenated by rows, or None if they do not fit.

        A matrix is returned `(out, in)`, though a `turned` one is `(in, out)` in the
        file. `by_column` lays it out in memory as `fast_linear` reads it fastest.
        """
        types = [self.headers.pop(key).dtype for key in keys]
        # Bfloat16 is kept to save memory, and Linux may map a file 2 MB at a time. A
        # matrix left in the file would then hold on to its neighbours, which we copy.
        may_stay = not copy and dtype is not torch.bfloat16
        if in_place := may_stay and types == [dtype] and turned == by_column:
            path, name = self.places[keys[0]]
            parts = [self.maps[path].get_tensor(name)]
        else:
            parts = list(map(self.read, keys))
        if turned:
            parts = [part.t() for part in parts]
        if in_place:
            return parts[0]
        if len({part.shape[1:] for part in parts}) > 1 or not parts[0].ndim:
            return None
        shape = (sum(map(len, parts)), *parts[0].shape[1:])
        # NumPy asks Linux for huge pages, which are quicker to fill and to read.
        room = np.empty(shape, f"i{dtype.itemsize}", "F" if by_column else "C")
        weight = torch.from_numpy(room).view(dtype)
        for rows, part in zip(weight.split(list(map(len, parts))), parts, strict=True):
            # Transposing a few rows at a time keeps them in the processor's cache.
            for target, some in zip(rows.split(128), part.split(128), strict=True):
                target.copy_(some)
        return weight

    def read(self, key: str) -> Tensor:
        # Pages read from a mapped file count as used memory, so we reopen it at times.
        # Not for every tensor, since parsing the header takes longer than most copies.
        path, name = self.places[key]
        if path != self.path or self.n_read > 16_000_000:
            self.file, self.path, self.n_read = safe_open(path, "pt"), path, 0
        self.n_read += (tensor := self.file.get_tensor(name)).nbytes
        return tensor


def _mismatch(source: FilePath, detail: str) -> ValueError:
    return ValueError(
        f"the weights in {source} do not fit its config.json: {detail}; "
        "download or save both again"
    )
