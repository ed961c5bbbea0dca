"""Generate tools.json and the tables of tools, settings and limits in the docs. Run it with `make generate`."""

import json
import re
from collections.abc import Iterable, Iterator
from pathlib import Path

from connector import flags, limits
from connector.models import Json
from connector.ragflow.paging import MAX_LIST_BYTES
from connector.server.tools import TOOLS, Tool
from connector.settings import VARIABLES, Settings
from connector.sync.local_file import MAX_FILE_BYTES

ROOT = Path(__file__).parent.parent
_GENERATED_BLOCK = re.compile(r"(?s)(<!-- generated: ([\w-]+) -->\n).*?(<!-- end -->)")


def _arguments(tool: Tool) -> Iterator[tuple[str, Json, bool]]:
    """Yield the name and schema of each argument, and whether it is required."""
    schema = tool.definition(Settings()).input_schema
    return ((name, field, name in schema["required"]) for name, field in schema["properties"].items())


def _registry_arguments(tool: Tool) -> list[Json]:
    """Describe a tool's arguments for Docker's MCP registry, with the required arguments first."""
    arguments = []
    for name, field, required in _arguments(tool):
        argument = {"name": name, "type": field["type"]}
        if "items" in field:
            argument["items"] = field["items"]
        argument["desc"] = field["description"]
        if not required:
            argument["optional"] = True
        arguments.append(argument)
    return sorted(arguments, key=lambda argument: ("optional" in argument, argument["name"]))


def tools_json() -> str:
    """Describe the default tools in the format of Docker's MCP registry, which omits false flags."""
    tools = [
        {
            "name": tool.name,
            "description": tool.description,
            "arguments": _registry_arguments(tool),
            "annotations": {"title": tool.title, "readOnlyHint": tool.annotations.read_only_hint},
        }
        for tool in sorted(TOOLS, key=lambda tool: tool.name)
        if tool.key in Settings().tools
    ]
    return json.dumps(tools, indent=2, ensure_ascii=False) + "\n"


def _markdown_table(header: Iterable[str], rows: Iterable[Iterable[str]]) -> str:
    header = list(header)
    return "".join(f"| {' | '.join(row)} |\n" for row in (header, ["---"] * len(header), *rows))


def _tool_reference(tool: Tool) -> str:
    rows = (
        (
            f"`{name}` (required)" if required else f"`{name}`",
            " or ".join(field.get("enum", [field["type"]])),
            field["description"],
        )
        for name, field, required in _arguments(tool)
    )
    return f"## {tool.name}\n\n> {tool.description}\n\n{_markdown_table(('Argument', 'Type', 'Meaning'), rows)}"


def _settings_table() -> str:
    def default(value: object) -> str:
        text = ",".join(value) if isinstance(value, tuple) else str(value or "")
        return text and f"`{text}`"

    rows = (
        (f"`{name}`", f"`{flags.flag(name)}`", default(field.default), field.description or "")
        for name, field in VARIABLES.items()
    )
    return _markdown_table(("Variable", "Flag", "Default", "Meaning"), rows)


def _limits_table() -> str:
    error = "A tool error that names the argument"
    return _markdown_table(
        ("Input", "Limit", "What happens past the limit"),
        (
            ("A line on stdin", f"{limits.MESSAGE_BYTES // limits.MIB} MiB", "JSON-RPC error -32600"),
            ("An HTTP body", f"{limits.MESSAGE_BYTES // limits.MIB} MiB", "HTTP 413"),
            ("An HTTP body's arrival", f"{limits.BODY_SECONDS} seconds", "HTTP 408"),
            (
                f"HTTP bodies of over {limits.SMALL_BODY_BYTES // 1024} KiB in flight",
                f"{limits.BODIES_BYTES // limits.MIB} MiB per key",
                "HTTP 503",
            ),
            ("`RAGFLOW_GUIDANCE`", f"{limits.GUIDANCE_CHARACTERS:,} characters", "Start-up stops"),
            ("A question", f"{limits.QUESTION_CHARACTERS:,} characters", error),
            ("A name or id", f"{limits.NAME_CHARACTERS} characters", error),
            ("A list", f"{limits.LIST_ITEMS} items", error),
            ("`extra_questions`", f"{limits.EXTRA_QUESTIONS} items", error),
            ("`wordings`", f"{limits.WORDINGS} items", error),
            ("A metadata filter", f"{limits.CONDITIONS} conditions", error),
            ("Nesting in an argument", f"{limits.NESTING} levels", f"{error}; past about 200, a parse error"),
            ("Calls in flight", f"{limits.CALLS_IN_FLIGHT} per key", "A tool error that says to try again"),
            ("Legacy SSE streams", f"{limits.SSE_STREAMS} per key", "HTTP 503"),
            (
                "A reply from RAGFlow",
                f"{limits.REPLY_BYTES // limits.MIB} MiB once decompressed, and {limits.REPLY_VALUES:,} values",
                "A tool error",
            ),
            (
                "The hits in one reply from RAGFlow",
                f"{limits.HITS_BYTES // limits.MIB} MiB, or less if a search sends many requests",
                "Fewer hits are requested, and a note says so",
            ),
            ("A list from RAGFlow", f"{limits.LISTED_ROWS:,} rows", "A tool error"),
            ("All lists of one call", f"{MAX_LIST_BYTES // limits.MIB} MiB of memory", "A tool error"),
            ("A picture", f"{limits.PICTURE_BYTES // limits.MIB} MiB", "It is left out, with a note"),
            ("`text` of `ragflow_grep`", f"{limits.NAME_CHARACTERS} characters on one line", error),
            ("A document for `ragflow_grep`", f"{limits.FILE_BYTES // limits.MIB} MiB", "A note names it as skipped"),
            (
                "Matches that one grep remembers",
                f"{limits.GREP_MATCH_BYTES // limits.MIB} MiB, beyond the "
                f"{limits.FILE_CACHE_BYTES // limits.MIB} MiB of the file cache",
                "A partial result",
            ),
            (
                "Source files in one `ragflow_code` call",
                f"{limits.SOURCE_FILES:,} files, {limits.SOURCE_BYTES // limits.MIB} MiB "
                f"and {limits.SOURCE_TOKENS:,} tokens",
                "A tool error that advises `document_ids`",
            ),
            (
                "One source file",
                f"{limits.SOURCE_FILE_BYTES // limits.MIB} MiB, {limits.SOURCE_FILE_TOKENS:,} tokens, "
                f"{limits.SOURCE_NESTING} nested scopes and {limits.SOURCE_FILE_SECONDS} seconds of parsing",
                "A note names it as skipped",
            ),
            (
                f"A source file of over {limits.MINIFIED_TOKENS:,} tokens",
                f"{limits.MINIFIED_TOKENS_PER_LINE} tokens per line",
                "A note names it as minified and skipped",
            ),
            ("A file for `sync`", f"{MAX_FILE_BYTES // limits.MIB} MiB", "The file is reported as failed"),
            (
                "The file for `eval`",
                f"{limits.EVAL_QUESTIONS:,} questions and {limits.EVAL_FILE_BYTES // 1_000_000} MB",
                "Exit status 2",
            ),
        ),
    )


def generated() -> dict[Path, str]:
    """Return the expected content of tools.json and of each page of the docs."""
    blocks = {"tools": "\n".join(map(_tool_reference, TOOLS)), "settings": _settings_table(), "limits": _limits_table()}
    pages = {
        path: _GENERATED_BLOCK.sub(lambda match: match[1] + blocks[match[2]] + match[3], path.read_text("utf-8"))
        for path in (ROOT / "docs").glob("*.md")
    }
    return {ROOT / "tools.json": tools_json(), **pages}


if __name__ == "__main__":
    for path, text in generated().items():
        if not path.exists() or path.read_text("utf-8") != text:
            path.write_text(text, "utf-8", newline="\n")
