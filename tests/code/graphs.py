"""Helpers that build a call graph from texts. In their results, `?` marks a call that is only possible."""

import textwrap

from connector.code import symbols
from connector.code.graph import Graph
from connector.code.reader import read


def graph_of(files):
    files = {"m.py": files} if isinstance(files, str) else files
    return Graph([read(path, textwrap.dedent(text).encode()) for path, text in files.items()])


def label(definition, edge):
    return f"{definition.name}?" if edge.possible else definition.name


def callers(files, symbol):
    graph = graph_of(files)
    (definition,) = symbols.find(graph, symbol)
    edges = graph.callers(definition)
    for edge in edges:  # Each edge must also be found from the caller's side.
        if definition.short_name not in ("__init__", "constructor"):
            assert edge in graph.callees(edge.caller)
    return [label(edge.caller, edge) for edge in edges]
