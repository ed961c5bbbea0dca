"""Find callbacks: functions and classes that are passed to a function which calls its parameter."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from connector.code.file_summary import Chain, Scope, key_of, name_in
from connector.code.inferred_values import Function
from connector.code.resolver import Resolver

_Parameter = tuple[Scope, str]  # A function and the name of one of its parameters.


class Callback(NamedTuple):
    """A call of a parameter at `line` of `called_in`, and an argument that `passed_in` gives for that parameter."""

    called_in: Scope
    line: int
    passed_in: Scope
    argument: Chain


def find(scopes: Sequence[Scope], resolver: Resolver) -> Iterator[Callback]:
    calls = _calls_of_parameters(scopes)
    function_names = {function.owner.short_name for function, _ in calls}
    for scope in scopes:
        for callee, position_or_keyword, argument in scope.arguments:
            if name_in(callee[-1]) not in function_names:
                continue
            for value in resolver.resolve_callee(scope, callee):
                if isinstance(value, Function):
                    parameter = _parameter_name(value.scope, position_or_keyword)
                    for called_in, line in calls.get((value.scope, parameter), ()):
                        yield Callback(called_in, line, scope, argument)


def _calls_of_parameters(scopes: Sequence[Scope]) -> dict[_Parameter, list[tuple[Scope, int]]]:
    """Map each parameter that is called to the scopes and lines of those calls."""
    calls = defaultdict[_Parameter, list[tuple[Scope, int]]](list)
    for scope in scopes:
        for line, chains in scope.calls:
            if len(chains) == 1 and len(chains[0]) == 1:
                name = chains[0][0]
                defining_scope = scope
                while defining_scope.parent and name not in defining_scope.names:
                    defining_scope = defining_scope.parent
                if name in defining_scope.parameters:
                    calls[defining_scope, name].append((scope, line))
    return calls


def _parameter_name(function: Scope, position_or_keyword: int | str) -> str:
    if isinstance(position_or_keyword, str):
        return key_of(position_or_keyword, "local")
    return function.parameters[position_or_keyword] if position_or_keyword < len(function.parameters) else ""
