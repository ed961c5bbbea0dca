"""Score the call graph against a trace of the calls that a package made under its own tests.

python -m bench.calls TRACE.json FOLDER

docs/code.md describes the format of the trace.
"""

import json
import sys
import time
from pathlib import Path
from typing import Any, NamedTuple

from connector.code.graph import Edge, Graph
from connector.code.reader import read

Pair = tuple[str, str, str, str]  # The file and name of a caller, and of a callee.


class Score(NamedTuple):
    coverage: float
    precision: float
    missed: set[Pair]
    wrong: set[Pair]


def score(trace: dict[str, Any], edges: list[Edge]) -> Score:
    """Compare edges with the trace. A reported pair is wrong if its line ran but the call never happened."""
    real = {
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
    correct = {_pair(edge) for edge in edges} & real
    wrong = {_pair(edge) for edge in edges if (edge.caller.module.path, edge.line) in executed_lines} - real
    return Score(len(correct) / len(real), len(correct) / max(len(correct) + len(wrong), 1), real - correct, wrong)


def _pair(edge: Edge) -> Pair:
    return edge.caller.module.path, edge.caller.name, edge.callee.module.path, edge.callee.name


def _build_graph(package: Path) -> Graph:
    paths = sorted(package.rglob("*.py"))
    return Graph([read(path.relative_to(package.parent).as_posix(), path.read_bytes()) for path in paths])


def _all_edges(graph: Graph) -> list[Edge]:
    return [edge for module in graph.modules for each in module.definitions.values() for edge in graph.callers(each)]


def main(trace_file: str, folder: str) -> None:
    trace = json.loads(Path(trace_file).read_bytes())
    package = Path(folder, trace["package"])
    if not package.is_dir():
        sys.exit(f"{package} is missing. Name the folder that contains {trace['package']} {trace['version']}.")
    started = time.process_time()
    graph = _build_graph(package)
    edges = _all_edges(graph)
    print(f"{trace['package']}: {len(trace['edges'])} real pairs, {time.process_time() - started:.2f} s of CPU")
    certain = [edge for edge in edges if not edge.possible]
    for label, result in (("certain", score(trace, certain)), ("with possible", score(trace, edges))):
        print(f"  {label}: covers {result.coverage:.1%} at a precision of {result.precision:.1%}")


if __name__ == "__main__":
    if len(sys.argv) != 3:
        sys.exit(__doc__)
    main(*sys.argv[1:])
