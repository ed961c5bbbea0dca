"""The command line."""

import argparse
import os
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NoReturn

from connector import __version__
from connector.errors import SettingsError
from connector.settings import VARIABLES

_COMMANDS = ("search", "sync", "doctor")
_SEARCH_FLAGS = {"dataset_ids": "--dataset", "document_ids": "--document", "page": "--page", "page_size": "--page-size"}
_SYNC_FLAGS = ("name", "link_base", "dry_run", "watch", "force")
_DESCRIPTION = """Search RAGFlow from an MCP client. With no command, start the server.

commands:
  search QUESTION   print the hits for a question
  sync FOLDER       keep a dataset in step with a folder
  doctor            check the settings and the way to RAGFlow

Each setting is also read from the variable that its value is named after."""


@dataclass(frozen=True)
class SyncFlags:
    folder: Path
    dataset: str
    link_base: str | None
    dry_run: bool
    watch: bool
    force: bool
    name: str


@dataclass(frozen=True)
class Flags:
    command: str  # "serve", or one of the commands.
    settings: dict[str, str]
    search: dict[str, Any]
    demo: str | None  # A folder, or "" for the sample.
    sync: SyncFlags | None = None


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise SettingsError(f"{message}. See ragflow-mcp --help.")


def flag(variable: str) -> str:
    return "--" + variable.lower().replace("_", "-")


def parser() -> argparse.ArgumentParser:
    result = _Parser(
        "ragflow-mcp",
        usage="%(prog)s [search QUESTION | sync FOLDER | doctor] [--demo [FOLDER]] [options]",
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
    sync = result.add_argument_group("sync", "--dataset NAME is the dataset to write to (default: the folder's name)")
    sync.add_argument("--name", help="tell this folder from others in the dataset (default: found by itself)")
    sync.add_argument("--link-base", metavar="URL", help="give each document a link: this address, then its path")
    sync.add_argument("--dry-run", action="store_true", help="say what would change, and change nothing")
    sync.add_argument("--watch", action="store_true", help="sync again whenever a file changes")
    sync.add_argument(
        "--force", action="store_true", help="delete even if a folder is empty, or most documents would go"
    )
    settings = result.add_argument_group("settings")
    for variable, field in VARIABLES.items():
        settings.add_argument(flag(variable), dest=variable, help=(field.description or "").replace("`", ""))
    return result


def parse(argv: Sequence[str]) -> Flags:
    reader = parser()
    given, unknown = reader.parse_known_intermixed_args(_with_bare_demo_closed(reader, list(argv)))
    if unknown:
        reader.error(f"Unknown flag {unknown[0].partition('=')[0]}")  # Not its value, which may be a key.
    words, demo = given.words, given.demo
    if demo and words == ["search"] and not os.path.isdir(demo):  # The only word is the question, such as TCP/IP.
        words, demo = ["search", demo], ""
    command, *rest = words or ["serve"]
    if words and (command not in _COMMANDS or (command == "doctor" and rest)):
        reader.error("The commands are search QUESTION, sync FOLDER and doctor")
    values = {name: value for name, value in vars(given).items() if value is not None and value is not False}
    sync = _sync_flags(reader, given, rest) if command == "sync" else None
    if sync:
        values.pop("dataset_ids", None)
    elif misplaced := [flag(name) for name in _SYNC_FLAGS if name in values]:
        reader.error(f"{misplaced[0]} belongs to the sync command")
    search = {name: values[name] for name in _SEARCH_FLAGS if name in values}
    if search and command != "search":
        reader.error(f"{_SEARCH_FLAGS[next(iter(search))]} belongs to the search command")
    settings = {name: values[name] for name in VARIABLES if name in values}
    return Flags(command, settings, {"question": " ".join(rest), **search}, demo, sync)


def _sync_flags(reader: argparse.ArgumentParser, given: argparse.Namespace, folders: list[str]) -> SyncFlags:
    if given.demo is not None:
        reader.error("sync needs a RAGFlow to write to. --demo FOLDER searches a folder as it is")
    if len(folders) != 1 or not folders[0]:  # An unset variable must not stand for the current folder.
        reader.error("sync takes one FOLDER. Quote a path that has spaces")
    dataset, *more = given.dataset_ids or [""]
    if more:
        reader.error("sync takes one --dataset")
    if given.link_base and not re.fullmatch(r"(?i)https?://[^\s/@]+(/\S*)?", given.link_base):
        reader.error("--link-base takes an http:// or https:// address, without spaces or a password")
    name = (given.name or "").strip()
    return SyncFlags(Path(folders[0]), dataset, given.link_base, given.dry_run, given.watch, given.force, name)


def _with_bare_demo_closed(reader: argparse.ArgumentParser, argv: list[str]) -> list[str]:
    """A bare --demo would take the next word for its folder, even the command or the question's first word."""
    if "--demo" not in argv[:-1]:
        return argv
    place = argv.index("--demo")
    following = argv[place + 1]
    words_before = reader.parse_known_intermixed_args(argv[:place])[0].words
    is_command = not words_before and following in _COMMANDS
    is_folder = os.path.isdir(following) or (re.search(r"^[.~]|[/\\]", following) and " " not in following)
    if is_command or (words_before == ["search"] and not is_folder):
        argv[place] = "--demo="
    return argv
