"""Parsing the command line."""

import argparse
import os
import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NoReturn

from connector import __version__
from connector.errors import SettingsError
from connector.settings import VARIABLES

# The flags that belong to each command, by the names under which argparse stores their values.
_COMMAND_FLAGS = {
    "sync": ("name", "link_base", "dry_run", "watch", "force"),
    "eval": ("min", "json", "compare"),
    "search": ("dataset_ids", "document_ids", "page", "page_size"),
}
_DEMO_QUESTIONS = Path(__file__).parent / "demo" / "questions.csv"

_SERVER_HELP = """Search RAGFlow from an MCP client. With no command, start the server.

commands, each with its own --help:
  search QUESTION   print the hits for a question
  sync FOLDER       keep a dataset in sync with a folder
  eval FILE         measure how often the search finds the answers to your questions
  doctor            check the settings and the connection to RAGFlow

Each setting can also be given as the environment variable shown after its flag."""
_SEARCH_HELP = """Print the hits for a question, in full. The question "*" lists the datasets.

example:
  ragflow-mcp search "How often is the shaft seal replaced?" --demo"""
_SYNC_HELP = """Upload a folder's new and edited files to a dataset, and delete the documents of
removed files. Hidden files and those in .gitignore or .ragflowignore are left out.

example:
  ragflow-mcp sync handbook --dry-run"""
_EVAL_HELP = """Run your own questions, print how many answers were found, and explain each miss.
FILE is a CSV with the columns question, document or answer (or both), and
optionally dataset.

example:
  ragflow-mcp eval --demo"""
_DOCTOR_HELP = """Check the settings, the connection, the key and the datasets, and try a search.
Run this where the server runs, with the same settings.

example:
  ragflow-mcp doctor --ragflow-base-url http://localhost:9380"""
_SETTINGS_HINT = "Settings such as RAGFLOW_API_KEY apply too. ragflow-mcp --help lists them."

# The usage and the description of each command.
_COMMANDS = {
    "search": ("search QUESTION", _SEARCH_HELP),
    "sync": ("sync FOLDER", _SYNC_HELP),
    "eval": ("eval FILE", _EVAL_HELP),
    "doctor": ("doctor", _DOCTOR_HELP),
}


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
class EvalFlags:
    file: Path
    min_percent: float
    as_json: bool
    compare: bool


@dataclass(frozen=True)
class Flags:
    """The parsed command line."""

    command: str  # "serve", "search", "sync", "eval" or "doctor".
    settings: dict[str, str]  # Keyed by the name of the environment variable.
    search: dict[str, Any]  # The arguments of the search tool.
    demo: str | None  # A folder, "" for the built-in sample, or None without --demo.
    sync: SyncFlags | None = None
    evaluation: EvalFlags | None = None


class _Parser(argparse.ArgumentParser):
    """Raises SettingsError where argparse would print the usage and exit."""

    def error(self, message: str) -> NoReturn:
        raise SettingsError(f"{message}. See {self.prog} --help.")


def flag(variable: str) -> str:
    """Return the flag for a variable, such as --mcp-port for MCP_PORT."""
    return "--" + variable.lower().replace("_", "-")


def parser(command: str = "serve") -> argparse.ArgumentParser:
    """Return a parser whose --help describes `command`.

    The parser accepts the flags of all commands, because a flag may come before its command.
    """
    usage, description = _COMMANDS.get(command, ("[COMMAND]", _SERVER_HELP))
    result = _Parser(
        f"ragflow-mcp {command}" if command in _COMMANDS else "ragflow-mcp",
        usage=f"ragflow-mcp {usage} [options]",
        description=description,
        epilog=_SETTINGS_HINT if command in _COMMANDS else None,
        formatter_class=argparse.RawDescriptionHelpFormatter,
        allow_abbrev=False,
    )

    def add(name: str, help_by_command: dict[str, str], **options: Any) -> None:
        result.add_argument(name, help=help_by_command.get(command, argparse.SUPPRESS), **options)

    add("words", {}, nargs="*")
    add("--version", {"serve": "print the version and exit"}, action="version", version=__version__)
    demo = "instead of RAGFlow, use keyword search over a folder's text and source files (default: a sample)"
    add("--demo", dict.fromkeys(("serve", "search", "eval", "doctor"), demo), nargs="?", const="", metavar="FOLDER")
    dataset = {
        "search": "search only this dataset, by name or id; repeatable",
        "sync": "the dataset to write to (default: the folder's name)",
    }
    add("--dataset", dataset, dest="dataset_ids", action="append", metavar="NAME")
    document = "search only this document: a name, id, path, folder/ or pattern; repeatable"
    add("--document", {"search": document}, dest="document_ids", action="append", metavar="NAME")
    add("--page", {"search": "the page of hits (default: 1)"}, metavar="N")
    add("--page-size", {"search": "hits per page (default: 10)"}, metavar="N")

    sync_name = "this folder's name among those synced to the dataset (default: matched by name, git remote and files)"
    add("--name", {"sync": sync_name})
    add("--link-base", {"sync": "give each document a link made of this URL and the file's path"}, metavar="URL")
    add("--dry-run", {"sync": "print what would change, and change nothing"}, action="store_true")
    add("--watch", {"sync": "sync again whenever a file changes"}, action="store_true")
    force = "delete even if a folder is empty, or most documents would be deleted"
    add("--force", {"sync": force}, action="store_true")

    minimum = "exit with status 1 if a smaller share of answers is found"
    add("--min", {"eval": minimum}, type=_percent, metavar="PERCENT")
    add("--json", {"eval": "print the report as JSON"}, action="store_true")
    compare = "also measure with 16,000 bytes, and without the reranker if one is set"
    add("--compare", {"eval": compare}, action="store_true")

    for variable, field in VARIABLES.items():
        add(flag(variable), {"serve": (field.description or "").replace("`", "")}, dest=variable)
    return result


def _percent(text: str) -> float:
    """Parse a percentage. A fraction such as 0.8 is refused, because as a percentage it would pass almost any run."""
    with suppress(ValueError):
        number = float(text.removesuffix("%"))
        if number == 0 or 1 <= number <= 100:
            return number
    raise argparse.ArgumentTypeError("give 0 or a percentage from 1 to 100, such as 80")


def parse(argv: Sequence[str]) -> Flags:
    argument_parser = parser(next((word for word in argv if word in _COMMANDS), "serve"))
    parsed, unknown = argument_parser.parse_known_intermixed_args(_disambiguate_demo(argument_parser, list(argv)))
    if unknown:
        name, _, _ = unknown[0].partition("=")  # The value is not shown, because it may be a key.
        argument_parser.error(f"Unknown flag {name}")
    words, demo = parsed.words, parsed.demo
    if demo and words == ["search"] and not os.path.isdir(demo):
        # In `search --demo TCP/IP`, the word that looks like a folder is the question.
        words, demo = ["search", demo], ""
    command, *rest = words or ["serve"]
    if words and (command not in _COMMANDS or (command == "doctor" and rest)):
        argument_parser.error("The commands are search QUESTION, sync FOLDER, eval FILE and doctor")
    values = {name: value for name, value in vars(parsed).items() if value is not None and value is not False}
    sync = _sync_flags(argument_parser, parsed, rest) if command == "sync" else None
    if sync:
        values.pop("dataset_ids", None)
    for owner, names in _COMMAND_FLAGS.items():
        if owner != command and (misplaced := [name.removesuffix("_ids") for name in names if name in values]):
            argument_parser.error(f"{flag(misplaced[0])} belongs to the {owner} command")
    search = {name: values[name] for name in _COMMAND_FLAGS["search"] if name in values}
    settings = {name: values[name] for name in VARIABLES if name in values}
    evaluation = _eval_flags(argument_parser, parsed, rest) if command == "eval" else None
    return Flags(command, settings, {"question": " ".join(rest), **search}, demo, sync, evaluation)


def _sync_flags(argument_parser: argparse.ArgumentParser, parsed: argparse.Namespace, folders: list[str]) -> SyncFlags:
    if parsed.demo is not None:
        argument_parser.error("sync needs a RAGFlow to write to. --demo FOLDER searches a folder without syncing it")
    if len(folders) != 1 or not folders[0]:  # An empty shell variable must not select the current folder.
        argument_parser.error("sync takes one FOLDER. Quote a path that has spaces")
    dataset, *other_datasets = parsed.dataset_ids or [""]
    if other_datasets:
        argument_parser.error("sync takes one --dataset")
    if parsed.link_base and not re.fullmatch(r"(?i)https?://[^\s/@]+(/\S*)?", parsed.link_base):
        argument_parser.error("--link-base takes an http:// or https:// address, without spaces or a password")
    name = (parsed.name or "").strip()
    return SyncFlags(Path(folders[0]), dataset, parsed.link_base, parsed.dry_run, parsed.watch, parsed.force, name)


def _eval_flags(argument_parser: argparse.ArgumentParser, parsed: argparse.Namespace, files: list[str]) -> EvalFlags:
    if not files and parsed.demo == "":
        files = [str(_DEMO_QUESTIONS)]
    if len(files) != 1 or not files[0]:
        argument_parser.error("eval takes one FILE of questions. For an example, run ragflow-mcp eval --demo")
    return EvalFlags(Path(files[0]), parsed.min or 0, parsed.json, parsed.compare)


def _disambiguate_demo(argument_parser: argparse.ArgumentParser, argv: list[str]) -> list[str]:
    """Replace `--demo` with `--demo=` if the next word is the command, a part of the question, or the file for eval.

    Otherwise argparse would take that word as the demo's folder.
    """
    if "--demo" not in argv[:-1]:
        return argv
    index = argv.index("--demo")
    following = argv[index + 1]
    words_before = argument_parser.parse_known_intermixed_args(argv[:index])[0].words
    is_command = not words_before and following in _COMMANDS
    looks_like_path = re.search(r"^[.~]|[/\\]", following) and " " not in following
    is_folder = os.path.isdir(following) or looks_like_path
    is_question_file = words_before == ["eval"] and not os.path.isdir(following)
    if is_command or is_question_file or (words_before == ["search"] and not is_folder):
        argv[index] = "--demo="
    return argv
