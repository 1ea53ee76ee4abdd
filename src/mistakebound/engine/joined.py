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

    def __new__(cls, kernel: Any, *arguments: Any) -> "Bound":
        bound = super().__new__(cls, compiled_for(kernel, *arguments), *arguments)
        bound.address = address_of(kernel, *arguments)
        return bound


def address_of(kernel: Any, *arguments: Any) -> int:
    """Of its machine code for arguments of just these types."""
    kernel.compile(signature := tuple(map(numba.typeof, arguments)))
    compiled = kernel.overloads[signature]
    return compiled.library.get_pointer_to_function(compiled.fndesc.llvm_func_name)


def joined(calls: Sequence[Bound]) -> Callable[[], None]:
    """Each in turn. None may return anything."""
    program = _program(tuple((call.address, call.args) for call in calls))
    return partial(compiled_for(_run, program), program)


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
def _run(program: _Program) -> None:
    _call_each(program)


@intrinsic
def _call_each(typing: Any, program: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        calls = structref._Utils(context, builder, program).get_data_struct(arguments[0]).calls
        for k, (_, own_types) in enumerate(program.field_dict["calls"]):
            address, own = cgutils.unpack_tuple(builder, builder.extract_value(calls, k))
            _call(context, builder, address, types.none, own_types, own)
        return context.get_dummy_value()

    return types.none(program), generate


@intrinsic
def call_at(typing: Any, address: Any, arguments: Any, like: Any) -> Any:
    """Call a kernel at its `address_of` for the tuple of `arguments`. It returns numbers `like` these."""

    def generate(context: Any, builder: Any, signature: Any, given: Any) -> Any:
        return _call(context, builder, given[0], like, arguments, given[1])

    return like(address, arguments, like), generate


def _call(context: Any, builder: Any, address: Any, result_type: Any, own_types: Any, arguments: Any) -> Any:
    convention, own_types = context.call_conv, tuple(own_types)
    function = builder.inttoptr(address, convention.get_function_type(result_type, own_types).as_pointer())
    values = cgutils.unpack_tuple(builder, arguments)
    status, result = convention.call_function(builder, function, result_type, own_types, values)
    with cgutils.if_unlikely(builder, status.is_error):
        convention.return_status_propagate(builder, status)
    return result
