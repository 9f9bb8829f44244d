"""One interface to the package's `GPT` and to a user's own module."""

from typing import Any

import torch
from torch import Tensor, nn

from dsx_companion._checks import check_int
from dsx_companion._torch import evaluating
from dsx_companion.model.config import GPTConfig

ASSUMED_CONTEXT = 1024  # for a module that has no `context_length`


class AnyModel:
    """A module from ids `(B, T)` to logits `(B, T, V)`, and its sizes.

    A `GPT` has the sizes in its `config`. Any other module is run on one id, to find
    its vocabulary size `V`.
    """

    def __init__(self, module: Any) -> None:
        if not isinstance(module, nn.Module):
            raise ValueError(
                "model must be a GPT, or another PyTorch module from ids to logits, "
                f"not {type(module).__name__}"
            )
        self.module: Any = module
        self.device = next(module.parameters(), torch.empty(0)).device
        config = getattr(module, "config", module)
        self.config = config if isinstance(config, GPTConfig) else None
        self.stop_ids = tuple(getattr(self.config or module, "stop_ids", ()))
        self.spare_ids = self.config.spare_ids if self.config else 0
        stated = getattr(config, "context_length", None)
        self.stated_context = getattr(module, "context_length", stated)
        self.context_length = self.stated_context or ASSUMED_CONTEXT
        check_int("the model's context_length", self.context_length)
        self.vocab_size = self.config.vocab_size if self.config else self._n_logits()

    @property
    def head(self) -> nn.Linear | None:
        """The last `nn.Linear` that has an output for each token, whatever its name."""
        layers = [each for each in self.module.modules() if isinstance(each, nn.Linear)]
        heads = [layer for layer in layers if layer.out_features == self.vocab_size]
        return heads[-1] if heads else None

    def logits(self, ids: Tensor, **options: Any) -> Tensor:
        try:
            return self.module(ids, **options)
        except (IndexError, RuntimeError) as error:
            if self.stated_context or ids.shape[1] == 1:
                raise
            raise ValueError(
                f"the model failed on {ids.shape[1]} tokens ({error!s:.100}); if it "
                "reads at most N at once, set model.context_length = N"
            ) from error

    def _n_logits(self) -> int:
        with evaluating(self.module):
            found = self.logits(torch.zeros(1, 1, dtype=torch.long, device=self.device))
        if not (isinstance(found, Tensor) and found.shape[:-1] == (1, 1)):
            kind = (
                tuple(found.shape) if torch.is_tensor(found) else type(found).__name__
            )
            raise ValueError(
                "model must turn ids (B, T) into one tensor of logits (B, T, V), but "
                f"for ids (1, 1) it gave {kind}: make forward return the logits alone"
            )
        return found.shape[-1]
