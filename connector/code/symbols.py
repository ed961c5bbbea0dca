"""Look up definitions by the `symbol` argument of the tool."""

import re
from difflib import get_close_matches

from connector.code.file_summary import TOP_LEVEL, Definition, Module
from connector.code.graph import Graph
from connector.code.languages import is_source

_MAX_SUGGESTIONS = 5


def find(graph: Graph, symbol: str) -> list[Definition]:
    """Return the definitions that match `name`, `Class.method` or `module.Class.method`.

    Each form may have the prefix `path/file.py:`.
    """
    path, name = _split(symbol)
    if name == TOP_LEVEL:
        candidates = [module.scopes[0].owner for module in graph.modules]
    else:
        candidates = graph.named(name.rpartition(".")[2])
    found = [each for each in candidates if f".{_module_name(each.module)}.{each.name}".endswith(f".{name}")]
    found = found or [each for each in candidates if _may_be_exported_as(each, name)]
    if path:
        in_file = [each for each in found if each.module.path == path]
        # The given path may have more or fewer leading folders than the document's name.
        found = in_file or [each for each in found if _either_is_suffix(each.module.path, path)]
        exact = [each for each in found if each.name == name]
        found = exact or [each for each in found if not each.is_member] or found
    return sorted(found, key=lambda each: (each.module.path, each.lines))


def suggestions(graph: Graph, symbol: str) -> list[Definition]:
    """Return definitions whose names resemble or contain the symbol's name. Members of its class come first."""
    class_name, _, short_name = _split(symbol)[1].rpartition(".")
    short_name = short_name.lower()
    by_lowercase: dict[str, list[Definition]] = {}
    for name in graph.names():
        by_lowercase.setdefault(name.lower(), []).extend(graph.named(name))
    similar = get_close_matches(short_name, by_lowercase, n=_MAX_SUGGESTIONS)
    containing = sorted((name for name in by_lowercase if short_name in name), key=len)[:_MAX_SUGGESTIONS]
    found = [definition for name in dict.fromkeys(similar + containing) for definition in by_lowercase[name]]
    found.sort(key=lambda definition: not definition.name.startswith(class_name))
    return found[:_MAX_SUGGESTIONS]


def full_name(definition: Definition) -> str:
    """Return the symbol in its most specific form, `path/file.py:Class.method`."""
    return f"{definition.module.path}:{definition.name}"


def _split(symbol: str) -> tuple[str, str]:
    """Split a symbol into its path and dotted name. Accept each language's own spelling, backticks and parameters."""
    symbol = symbol.strip("` ")
    in_file = next((each for each in re.finditer(r"(\.txt)? *:+", symbol) if is_source(symbol[: each.start()])), None)
    path, name = (symbol[: in_file.start()], symbol[in_file.end() :]) if in_file else ("", symbol)
    name = re.sub(r"^crate::|\.prototype\b|\([^()]*\)$|[(*)]", "", name.strip())
    return path.replace("\\", "/"), re.sub(r"::|(?<=\w)#", ".", name)


def _module_name(module: Module) -> str:
    return re.sub(r"(/(__init__|index|mod))?\.\w+$", "", module.path).replace("/", ".")


def _may_be_exported_as(definition: Definition, name: str) -> bool:
    """Check whether the name starts with a package that contains the definition, as `click.echo` for click/utils.py."""
    package = name.removesuffix(f".{definition.name}")
    module = definition.module
    return package != name and (package == module.package or f".{package}." in f".{_module_name(module)}")


def _either_is_suffix(path: str, other_path: str) -> bool:
    return path.endswith(f"/{other_path}") or other_path.endswith(f"/{path}")
