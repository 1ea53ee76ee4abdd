"""Runs several kernels in one call from Python, with arguments that are unpacked only once.

For one row, handing an array to a kernel takes longer than the work on it does. The kernels are called at
their addresses, so it is the very same machine code that runs.
"""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numba
from numba.core import cgutils, types
from numba.experimental import structref

from mistakebound.engine.jit import compiled_for, intrinsic, kernel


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

    The result takes one argument, of the type of the first call's last, in whose place it goes.
    """
    *own, given = calls[0].args
    parts = [(call.address, call.args, False if call.may_stop else None) for call in calls[1:]]
    program = _program(((calls[0].address, tuple(own), None), *parts))
    return partial(compiled_for(_run, program, given), program)


@structref.register
class _ProgramType(types.StructRef):
    pass


class _Program(structref.StructRefProxy):
    pass


structref.define_proxy(_Program, _ProgramType, ["calls"])


@kernel
def _program(calls: tuple) -> _Program:
    return _Program(calls)


@kernel
def _run(program: _Program, given: Any) -> bool:
    return _call_each(program, given)


_run.targetoptions["nogil"] = False  # Getting the GIL back would take longer than one row does.


@intrinsic
def _call_each(typing: Any, program: Any, given: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        calls = structref._Utils(context, builder, program).get_data_struct(arguments[0]).calls
        has_stopped = cgutils.alloca_once_value(builder, cgutils.false_bit)
        for k, (_, own_types, result_type) in enumerate(program.field_dict["calls"]):
            with builder.if_then(builder.not_(builder.load(has_stopped)), likely=True):
                address, own, _ = cgutils.unpack_tuple(builder, builder.extract_value(calls, k))
                typed = list(zip(own_types, cgutils.unpack_tuple(builder, own), strict=True))
                if k == 0:
                    typed.append((given, arguments[1]))
                result = _call(context, builder, address, result_type, typed)
                if result_type == types.boolean:
                    builder.store(result, has_stopped)
        return builder.load(has_stopped)

    return types.boolean(program, given), generate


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
