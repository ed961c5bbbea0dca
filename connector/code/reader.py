"""Summarize a source file, from the nodes that its language's query captures."""

import re
from collections import defaultdict
from collections.abc import Iterator

from tree_sitter import Node

from connector.code.bindings import Bindings
from connector.code.chains import UNKNOWN_CHAINS, Chains
from connector.code.file_summary import Argument, Chain, Module, Scope, interned, name_in
from connector.code.languages import language_of
from connector.code.regions import Regions
from connector.code.source import Match, Syntax, UnreadableSource, children_of, last_line_of, line_of


def read(path: str, data: bytes, project: str = "") -> Module:
    """Return the summary of a file in UTF-8, or raise `UnreadableSource`."""
    module = Module(project, path, re.sub(rb"\r(?!\n)", b"\n", data))
    try:
        _Reader(module).read()
    except RecursionError:
        raise UnreadableSource("nested too deeply") from None
    return module


class _Reader:
    def __init__(self, module: Module) -> None:
        self._module = module
        self._syntax = Syntax(module.source, language_of(module.path))
        self._roles = self._syntax.roles
        self._regions = Regions(self._syntax, module)
        self._chains = Chains(self._syntax, self._regions)
        self._bindings = Bindings(module, self._syntax, self._regions, self._chains)

    def read(self) -> None:
        self._bindings.read()
        self._read_calls()
        self._read_mentions()
        self._bindings.store()
        self._module.tokens = self._syntax.tokens
        self._module.imports = tuple(self._chains.imports)
        self._module.package = "".join(map(self._syntax.text, self._roles["package"]))
        self._module.error_line = self._syntax.error_line()

    def _read_calls(self) -> None:
        calls = defaultdict[Scope, list[tuple[int, tuple[Chain, ...]]]](list)
        arguments = defaultdict[Scope, dict[Argument, None]](dict)
        for node, match in list(self._roles["call"].items()):
            scope = self._regions.around(node).scope
            callees = interned(tuple(self._chains.of_value(node)))
            # If the callee spans several lines, the called name is on the last line.
            calls[scope].append(
                (last_line_of(node), (*callees, *UNKNOWN_CHAINS) if match.kind == "indirect" else callees)
            )
            argument_list = match.get("arguments")
            for position, argument in enumerate(children_of(argument_list) if argument_list else ()):
                if function := self._chains.scopes.get(argument):
                    self._bindings.infer_parameters(function, position, scope, callees)
                for position_or_keyword, passed in self._passed_names(position, argument):
                    arguments[scope] |= {(callee, position_or_keyword, passed): None for callee in callees}
        for scope in calls:
            scope.calls = tuple(calls[scope])
            scope.arguments = tuple(map(interned, arguments[scope]))

    def _passed_names(self, position: int, argument: Node) -> Iterator[tuple[int | str, Chain]]:
        """Yield the argument if it may name a function or class, so that `callbacks` can follow it."""
        match = self._roles["expr"].get(argument)
        position_or_keyword: int | str = position
        if match and match.kind == "keyword":
            position_or_keyword, match = self._syntax.name(match), self._roles["expr"].get(match.parts[0])
        if match and self._may_name_definition(match):
            yield from ((position_or_keyword, chain) for chain in self._chains.of_value(match.node))

    def _read_mentions(self) -> None:
        """Record a line for each name that is used on a line which neither binds, calls nor imports that name."""
        calls = (call for scope in self._module.scopes for call in scope.calls)
        called = {(name_in(callee[-1]), line) for line, callees in calls for callee in callees}
        bound_or_called = self._bindings.names_and_lines | called
        skipped = {line for node in self._roles["no_mention"] for line in range(line_of(node), last_line_of(node) + 1)}
        mentions = self._module.mentions
        for node, match in self._roles["expr"].items():
            if match.kind in ("name", "member") and (name := name_in(self._syntax.name(match))) not in mentions:
                line = last_line_of(node)
                if line not in skipped and (name, line) not in bound_or_called and self._may_name_definition(match):
                    mentions[name] = line

    def _may_name_definition(self, match: Match) -> bool:
        """Check whether an expression is an attribute, or a name other than a local variable's."""
        if match.kind == "name":
            return not self._regions.find(self._syntax.name(match), match.node)
        return match.kind == "member" and match.settings.get("namespace") != "field"
