"""Score the call graph against a project's true calls.

python -m bench.calls TRUTH.json FOLDER

docs/benchmarks.md describes the two formats of the truth: a compiler's edges, and a trace of a Python package's tests.
"""

import json
import sys
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from connector.code import symbols
from connector.code.graph import Edge, Graph
from connector.code.reader import read

_Call = tuple[str, str | int, str, str]  # The caller's file, its name or line, and the callee's file and name.


def _build_graph(folder: Path, paths: Iterable[str]) -> Graph:
    return Graph([read(path, (folder / path).read_bytes()) for path in paths], {"": folder.name})


def _report(label: str, true: set[_Call], found: set[_Call], judged: set[_Call]) -> None:
    """Print the share of true calls that were found, and the share of the judged results that are true."""
    correct, wrong = len(found & true), len(judged - true)
    print(f"{label}: recall {correct / len(true):.1%} of {len(true):,}, precision {correct / (correct + wrong):.1%}")


def _score_compiler_edges(truth: dict[str, Any], folder: Path) -> None:
    """Ask for the callers of each definition as `file:name`, as a user would."""
    graph = _build_graph(folder, truth["files"])
    lines = defaultdict[tuple[str, str], set[int]](set)
    for file, name, line in truth["definitions"]:
        lines[file, name].add(line)
    is_possible: dict[_Call, bool] = {}
    located = 0
    for (file, name), true_lines in lines.items():
        found = symbols.find(graph, f"{file}:{name}")
        located += any(true_lines.intersection(definition.lines) for definition in found)
        for edge in graph.callers(found[0]) if len(found) == 1 else ():
            is_possible.setdefault((edge.caller.module.path, edge.line, file, name), edge.possible)
    unjudged = set(map(tuple, truth["unjudged"]))

    def is_judged(call: _Call) -> bool:
        file, line, _, name = call
        return unjudged.isdisjoint([(file, line, name.rpartition(".")[2]), (file, line, "*"), (file, 0, "*")])

    true: set[_Call] = {tuple(edge[:4]) for edge in truth["edges"]}
    certain = {call for call, possible in is_possible.items() if not possible}
    for label, calls in (("Certain", certain), ("With possible", set(is_possible))):
        _report(label, true, calls, set(filter(is_judged, calls)))
    print(f"Definitions on the right line: {located / len(lines):.1%}")


def _score_trace(trace: dict[str, Any], folder: Path) -> None:
    """Compare pairs of caller and callee. A reported pair is judged only if its line ran."""
    paths = sorted(path.relative_to(folder).as_posix() for path in (folder / trace["package"]).rglob("*.py"))
    graph = _build_graph(folder, paths)
    edges = [edge for module in graph.modules for each in module.definitions.values() for edge in graph.callers(each)]
    true: set[_Call] = {
        (edge["caller"]["file"], edge["caller"]["name"], edge["callee"]["file"], edge["callee"]["name"])
        for edge in trace["edges"]
    }
    executed_lines = {
        (file, line)
        for file, callers in trace["sites"].items()
        for calls in callers.values()
        for lines in calls.values()
        for line in lines
    }
    for label, chosen in (("Certain", [edge for edge in edges if not edge.possible]), ("With possible", edges)):
        executed = (edge for edge in chosen if (edge.caller.module.path, edge.line) in executed_lines)
        _report(label, true, set(map(_pair, chosen)), set(map(_pair, executed)))


def _pair(edge: Edge) -> _Call:
    return edge.caller.module.path, edge.caller.name, edge.callee.module.path, edge.callee.name


def main(truth_file: str, folder: str) -> None:
    truth = json.loads(Path(truth_file).read_bytes())
    is_trace = "package" in truth
    if not (expected := Path(folder, truth["package"] if is_trace else next(iter(truth["files"])))).exists():
        sys.exit(f"{expected} is missing. Name the folder that contains version {truth['version']} of the project.")
    (_score_trace if is_trace else _score_compiler_edges)(truth, Path(folder).resolve())


if __name__ == "__main__":
    if len(sys.argv) != 3:
        sys.exit(__doc__)
    main(*sys.argv[1:])
