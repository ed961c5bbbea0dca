"""Functions and classes that are passed to a function which then calls its parameter."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from connector.code.model import Chain, Scope
from connector.code.resolver import Resolver
from connector.code.values import Function

_Parameter = tuple[Scope, str]


class Callback(NamedTuple):
    called_in: Scope
    line: int
    passed_in: Scope
    argument: Chain


def find(scopes: Sequence[Scope], resolver: Resolver) -> Iterator[Callback]:
    calls = _calls_of_parameters(scopes)
    names = {function.owner.short_name for function, _ in calls}
    for scope in scopes:
        for callee, place, argument in scope.arguments:
            if callee[-1] not in names:
                continue
            for value in resolver.called(scope, callee):
                if isinstance(value, Function):
                    for called_in, line in calls.get((value.scope, _parameter_at(value.scope, place)), ()):
                        yield Callback(called_in, line, scope, argument)


def _calls_of_parameters(scopes: Sequence[Scope]) -> dict[_Parameter, list[tuple[Scope, int]]]:
    calls = defaultdict[_Parameter, list[tuple[Scope, int]]](list)
    for scope in scopes:
        for line, chains in scope.calls:
            if len(chains) == 1 and len(chains[0]) == 1:
                name, home = chains[0][0], scope
                while home.parent and name not in home.names:
                    home = home.parent
                if name in home.parameters:
                    calls[home, name].append((scope, line))
    return calls


def _parameter_at(function: Scope, place: int | str) -> str:
    if isinstance(place, str):
        return place
    return function.parameters[place] if place < len(function.parameters) else ""
