"""Whether PyTorch is in plain eager mode, where a faster kernel may be used."""

import torch


def is_eager(x: torch.Tensor) -> bool:
    """Whether `x` is outside `vmap`, compilation, tracing and FLOP counting."""
    try:
        return not (
            torch.compiler.is_compiling()
            or torch.jit.is_tracing()
            or torch.utils._python_dispatch.is_in_torch_dispatch_mode()
            or torch._C._are_functorch_transforms_active()
            or torch.autograd.forward_ad.unpack_dual(x).tangent is not None
        )
    except (AttributeError, TypeError):  # two of the names are private, and may change
        return False
