"""The command line."""

import argparse
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NoReturn

from connector import __version__
from connector.errors import SettingsError
from connector.settings import VARIABLES

_COMMANDS = ("search", "doctor")
_SEARCH_FLAGS = {"dataset_ids": "--dataset", "document_ids": "--document", "page": "--page", "page_size": "--page-size"}
_DESCRIPTION = """Search RAGFlow from an MCP client. With no command, start the server.

commands:
  search QUESTION   print the hits for a question
  doctor            check the settings and the way to RAGFlow

Each setting is also read from the variable that its value is named after."""


@dataclass(frozen=True)
class Flags:
    command: str  # "serve", "search" or "doctor"
    settings: dict[str, str]
    search: dict[str, Any]
    demo: str | None  # A folder, or "" for the sample.


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise SettingsError(f"{message}. See ragflow-mcp --help.")


def flag(variable: str) -> str:
    return "--" + variable.lower().replace("_", "-")


def parser() -> argparse.ArgumentParser:
    result = _Parser(
        "ragflow-mcp",
        usage="%(prog)s [search QUESTION | doctor] [--demo [FOLDER]] [options]",
        description=_DESCRIPTION,
        formatter_class=argparse.RawDescriptionHelpFormatter,
        allow_abbrev=False,
    )
    result.add_argument("words", nargs="*", help=argparse.SUPPRESS)
    result.add_argument("--version", action="version", version=__version__)
    result.add_argument(
        "--demo",
        nargs="?",
        const="",
        metavar="FOLDER",
        help="in place of RAGFlow, use keyword search over a folder of Markdown and text files (default: a sample)",
    )
    search = result.add_argument_group("search")
    for argument, name in _SEARCH_FLAGS.items():
        if argument.endswith("_ids"):
            search.add_argument(name, dest=argument, action="append", metavar="NAME", help="a name or id; repeatable")
        else:
            search.add_argument(name, dest=argument, metavar="N")
    settings = result.add_argument_group("settings")
    for variable, field in VARIABLES.items():
        settings.add_argument(flag(variable), dest=variable, help=(field.description or "").replace("`", ""))
    return result


def parse(argv: Sequence[str]) -> Flags:
    reader = parser()
    given, unknown = reader.parse_known_intermixed_args(argv)
    if unknown:
        reader.error(f"Unknown flag {unknown[0].partition('=')[0]}")  # Not its value, which may be a key.
    words, demo = given.words, given.demo
    # A bare --demo swallows the word after it.
    if demo in _COMMANDS and not set(words[:1]) & set(_COMMANDS):
        words, demo = [demo, *words], ""
    elif demo and words == ["search"] and not Path(demo).is_dir():
        words, demo = ["search", demo], ""
    command, *rest = words or ["serve"]
    if words and (command not in _COMMANDS or (command == "doctor" and rest)):
        reader.error("The commands are search QUESTION and doctor")
    values = {name: value for name, value in vars(given).items() if value is not None}
    search = {name: values[name] for name in _SEARCH_FLAGS if name in values}
    if search and command != "search":
        reader.error(f"{_SEARCH_FLAGS[next(iter(search))]} belongs to the search command")
    settings = {name: values[name] for name in VARIABLES if name in values}
    return Flags(command, settings, {"question": " ".join(rest), **search}, demo)
