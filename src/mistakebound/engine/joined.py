"""Runs several kernels in one call from Python, with arguments that are unpacked only once.

For one row, handing an array to a kernel takes longer than the work on it does. The kernels are called at
their addresses, so it is the very same machine code that runs.
"""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numba
import numpy as np
from llvmlite import ir
from numba.core import cgutils, types

from mistakebound.engine.jit import compiled_for, intrinsic, lean_kernel


class Bound(partial):
    """A kernel with all its arguments. It does not check them, which saves microseconds."""

    address: int
    may_stop: bool  # whether it returns a bool, and not nothing

    def __new__(cls, kernel: Any, *arguments: Any) -> "Bound":
        compiled = _compiled(kernel, arguments)
        bound = super().__new__(cls, compiled.entry_point, *arguments)
        bound.address, bound.may_stop = _address(compiled), compiled.signature.return_type == types.boolean
        return bound


def address_of(kernel: Any, *arguments: Any) -> int:
    """Of its machine code for arguments of just these types."""
    return _address(_compiled(kernel, arguments))


def _compiled(kernel: Any, arguments: tuple) -> Any:
    kernel.compile(signature := tuple(map(numba.typeof, arguments)))
    return kernel.overloads[signature]


def _address(compiled: Any) -> int:
    return compiled.library.get_pointer_to_function(compiled.fndesc.llvm_func_name)


def joined(calls: Sequence[Bound]) -> Callable[[Any], bool]:
    """Each in turn, until one returns True, which the result then does too.

    The result takes one argument, of the type of the first call's first, in whose place it goes.
    Nothing is compiled for the sequence as a whole, so kernels that are cached can be joined in any way.
    """
    program = np.zeros(len(calls), _STEP)
    for step, call in zip(program, calls, strict=True):
        like_its_result = False if call.may_stop else None
        relay = _pack(call.args, like_its_result, step["arguments"])
        step["relay"], step["kernel"] = relay, call.address
    place = program.ctypes.data, len(calls)
    run = partial(compiled_for(_run, *place, calls[0].args[0]), *place)
    vars(run)["in_use"] = program, calls  # It holds only their addresses.
    return run


# A kernel's arguments as they lie in memory, and the function that calls it with them: 2 KiB in all.
_STEP = np.dtype([("arguments", np.uint64, 254), ("relay", np.intp), ("kernel", np.intp)])
_STEP_BYTES, _RELAY = _STEP.itemsize, _STEP["arguments"].itemsize
_KERNEL = _RELAY + _STEP["relay"].itemsize


@lean_kernel
def _pack(arguments: tuple, result: Any, room: np.ndarray) -> int:
    """Put the arguments in `room`, and return the address of their relay. It counts no references."""
    _put(room.ctypes.data, arguments)
    return _relay_for(arguments, result)


@lean_kernel
def _run(program: int, n_steps: int, given: Any) -> bool:
    _put(program, given)
    for step in range(program, program + n_steps * _STEP_BYTES, _STEP_BYTES):
        if call_at(_address_at(step + _RELAY), (_address_at(step + _KERNEL), step), False):
            return True
    return False


_run.targetoptions["nogil"] = False  # Getting the GIL back would take longer than one row does.


@intrinsic
def _put(typing: Any, address: Any, value: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        at, own = arguments
        assert context.get_abi_sizeof(own.type) <= _STEP["arguments"].itemsize
        builder.store(own, builder.inttoptr(at, own.type.as_pointer()))
        return context.get_dummy_value()

    return types.none(address, value), generate


@intrinsic
def _address_at(typing: Any, address: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.load(builder.inttoptr(arguments[0], cgutils.intp_t.as_pointer()))

    return types.intp(types.intp), generate


@intrinsic
def _relay_for(typing: Any, arguments: Any, result: Any) -> Any:
    """The address of a new function of two addresses: a kernel's, and that of such `arguments` for it."""

    def generate(context: Any, builder: Any, signature: Any, given: Any) -> Any:
        convention, module, places = context.call_conv, builder.module, (types.intp, types.intp)
        shape = convention.get_function_type(types.boolean, places)
        relay = ir.Function(module, shape, module.get_unique_name("relay"))
        relay.linkage = "internal"
        body = ir.IRBuilder(relay.append_basic_block())
        kernel, place = convention.decode_arguments(body, places, relay)
        values = cgutils.unpack_tuple(body, body.load(body.inttoptr(place, given[0].type.as_pointer())))
        returned = _call(context, body, kernel, result, list(zip(arguments, values, strict=True)))
        has_stopped = returned if result == types.boolean else cgutils.false_bit
        convention.return_value(body, context.get_return_value(body, types.boolean, has_stopped))
        return builder.ptrtoint(relay, cgutils.intp_t)

    return types.intp(arguments, result), generate


@intrinsic
def call_at(typing: Any, address: Any, arguments: Any, like: Any) -> Any:
    """Call a kernel at its `address_of` for the tuple of `arguments`. It returns numbers `like` these."""

    def generate(context: Any, builder: Any, signature: Any, given: Any) -> Any:
        typed = list(zip(arguments, cgutils.unpack_tuple(builder, given[1]), strict=True))
        return _call(context, builder, given[0], like, typed)

    return like(address, arguments, like), generate


def _call(context: Any, builder: Any, address: Any, result_type: Any, typed: list) -> Any:
    convention, (own_types, values) = context.call_conv, zip(*typed, strict=True)
    function = builder.inttoptr(address, convention.get_function_type(result_type, own_types).as_pointer())
    status, result = convention.call_function(builder, function, result_type, own_types, values)
    with cgutils.if_unlikely(builder, status.is_error):
        convention.return_status_propagate(builder, status)
    return result
