"""From what a caller writes to the definitions it may mean."""

from difflib import get_close_matches

from connector.code.graph import Graph
from connector.code.model import TOP_LEVEL, Definition, Module

_SUGGESTIONS = 5


def find(graph: Graph, symbol: str) -> list[Definition]:
    """Takes `name`, `Class.method` or `module.Class.method`, each with or without `path/file.py:` before it."""
    path, name = _split(symbol)
    if name == TOP_LEVEL:
        candidates = [module.scopes[0].owner for module in graph.modules]
    else:
        candidates = graph.named(name.rpartition(".")[2])
    found = [each for each in candidates if f".{_dotted(each.module)}.{each.name}".endswith(f".{name}")]
    found = found or [each for each in candidates if _may_be_exported_as(each, name)]
    if path:
        in_file = [each for each in found if each.module.path == path]
        # The caller may know more of the path than the dataset does, or less.
        found = in_file or [each for each in found if _share_an_end(each.module.path, path)]
        found = [each for each in found if each.name == name] or found
    return sorted(found, key=lambda each: (each.module.path, each.lines))


def nearest(graph: Graph, symbol: str) -> list[Definition]:
    wanted = _split(symbol)[1]
    short_name = wanted.rpartition(".")[2].lower()
    spellings: dict[str, list[str]] = {}
    for name in graph.names():
        spellings.setdefault(name.lower(), []).append(name)
    close = get_close_matches(short_name, spellings, n=_SUGGESTIONS)
    close += sorted((name for name in spellings if short_name in name), key=len)[:_SUGGESTIONS]
    found = [each for folded in dict.fromkeys(close) for name in spellings[folded] for each in graph.named(name)]
    owner = wanted.rpartition(".")[0]
    return sorted(found, key=lambda each: not each.name.startswith(owner))[:_SUGGESTIONS]


def spell(definition: Definition) -> str:
    return f"{definition.module.path}:{definition.name}"


def _split(symbol: str) -> tuple[str, str]:
    path, _, name = symbol.strip("` ").removesuffix("()").rpartition(":")
    return path.rstrip(": ").replace("\\", "/"), name.strip()


def _dotted(module: Module) -> str:
    return module.path.rpartition(".")[0].removesuffix("/__init__").replace("/", ".")


def _may_be_exported_as(definition: Definition, name: str) -> bool:
    """`click.echo` is defined further down, in click/utils.py."""
    package = name.removesuffix(f".{definition.name}")
    return package != name and f".{package}." in f".{_dotted(definition.module)}"


def _share_an_end(one: str, other: str) -> bool:
    return one.endswith(f"/{other}") or other.endswith(f"/{one}")
