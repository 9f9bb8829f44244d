"""Float32 rows times a bfloat16 matrix, read where it lies, with float32 sums.

A token's time goes to reading the weights, and these take half the bytes. PyTorch has
no such product: its bfloat16 rounds the rows and the sums too, which changes tokens.
So llvmlite compiles this loop when it is first needed, and PyTorch's threads run it:

    for j in range(begin, end):  # this thread's share of the matrix
        for row in range(n_rows):
            y[row, j] = sum(x[row, i] * float32(weight[j, i]) for i in range(n_in))
"""

import ctypes
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any

import torch
from torch import Tensor

LANES = 32  # numbers that one step of the innermost loop multiplies
# For each instruction set: LLVM's name for it, and how many weights ahead to prefetch.
TARGETS = {"AVX2": ("x86-64-v3", 512), "AVX512": ("x86-64-v4", 4096)}
_Job = ctypes.c_int64 * 6  # the addresses of x, weight and y; n_rows, n_in and n_out


def suits_kernel(weight: Tensor) -> bool:
    return weight.shape[1] % LANES == 0 and weight.is_contiguous() and kernel_works()


def bfloat16_linear(x: Tensor, weight: Tensor) -> Tensor:
    """`x @ weight.float().T` on a CPU, for a `weight` that `suits_kernel`."""
    n_out, n_in = weight.shape
    x = x.contiguous()
    y = x.new_empty((*x.shape[:-1], n_out))
    addresses = x.data_ptr(), weight.data_ptr(), y.data_ptr()
    in_parallel, product, _ = _compiled()
    in_parallel(0, n_out, 1, product, _Job(*addresses, x.numel() // n_in, n_in, n_out))
    return y


@cache
def kernel_works() -> bool:
    """Test the kernel once: PyTorch lends its threads only from version 2.10."""
    x = torch.arange(2 * LANES, dtype=torch.float32, device="cpu").view(2, LANES)
    try:
        return torch.equal(bfloat16_linear(x, x.bfloat16()), (x[:, None] * x).sum(-1))
    except (AttributeError, ImportError, OSError, RuntimeError):
        return False


@cache
def _compiled() -> tuple[Callable[..., int], int, object]:
    """PyTorch's parallel loop, the kernel's address, and the engine that owns it."""
    in_parallel = ctypes.CDLL(torch._C.__file__).torch_parallel_for
    in_parallel.argtypes = [ctypes.c_int64] * 3 + [ctypes.c_void_p] * 2
    from llvmlite import binding as llvm

    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()
    cpu, ahead = TARGETS.get(torch.backends.cpu.get_cpu_capability(), ("", 1024))
    target = llvm.Target.from_triple(llvm.get_process_triple())
    machine = target.create_target_machine(cpu, jit=True)
    engine = llvm.create_mcjit_compiler(llvm.parse_assembly(_source(ahead)), machine)
    engine.finalize_object()
    return in_parallel, engine.get_function_address("product"), engine


def _source(ahead: int) -> str:
    """The loop at the top of this file, as `product(begin, end, job)` for LLVM."""
    from llvmlite import ir

    module, void, real = ir.Module(), ir.VoidType(), ir.FloatType()
    i16, i32, i64 = map(ir.IntType, (16, 32, 64))
    halves, words, reals = (ir.VectorType(kind, LANES) for kind in (i16, i32, real))

    def function(name: str, result: Any, *arguments: Any) -> Any:
        return ir.Function(module, ir.FunctionType(result, arguments), name)

    add_lanes = function(f"llvm.vector.reduce.fadd.v{LANES}f32", real, real, reals)
    prefetch = function("llvm.prefetch.p0", void, i16.as_pointer(), i32, i32, i32)
    product = function("product", void, i64, i64, i64.as_pointer())
    code, (begin, end, job) = ir.IRBuilder(product.append_basic_block()), product.args
    x, weight, y, n_rows, n_in, n_out = (
        code.load(code.gep(job, [i64(place)])) for place in range(6)
    )

    def at(address: Any, kind: Any, row: Any, width: Any, column: Any) -> Any:
        start = code.inttoptr(address, kind.as_pointer())
        return code.gep(start, [code.add(code.mul(row, width), column)])

    @contextmanager
    def counting(first: Any, stop: Any, step: int = 1) -> Iterator[Any]:
        """`for i in range(first, stop, step)`, for a range that is not empty."""
        before, inside = code.block, code.append_basic_block()
        code.branch(inside)
        code.position_at_end(inside)
        (i := code.phi(i64)).add_incoming(first, before)
        yield i
        i.add_incoming(following := code.add(i, i64(step)), code.block)
        after = code.append_basic_block()
        code.cbranch(code.icmp_signed("<", following, stop), inside, after)
        code.position_at_end(after)

    with counting(begin, end) as j, counting(i64(0), n_rows) as row:
        before = code.block
        with counting(i64(0), n_in, LANES) as i:
            (so_far := code.phi(reals)).add_incoming(reals(None), before)
            w, v = at(weight, i16, j, n_in, i), at(x, real, row, n_in, i)
            code.call(prefetch, [code.gep(w, [i64(ahead)]), i32(0), i32(3), i32(1)])
            bits = code.load(code.bitcast(w, halves.as_pointer()), align=2)
            some = code.load(code.bitcast(v, reals.as_pointer()), align=4)
            # A bfloat16 is the upper half of a float32.
            wide = code.shl(code.zext(bits, words), words([16] * LANES))
            terms = code.fmul(code.bitcast(wide, reals), some, flags=["contract"])
            sums = code.fadd(so_far, terms, flags=["contract"])
            so_far.add_incoming(sums, code.block)
        total = code.call(add_lanes, [real(0), sums], fastmath=["reassoc"])
        code.store(total, at(y, real, row, n_out, j))
    code.ret_void()
    return str(module)
