"""The `ragflow_refresh` tool, which syncs the folders listed in RAGFLOW_SYNC."""

import asyncio
from collections import defaultdict
from pathlib import Path

from mcp import types
from pydantic import Field

from connector.arguments import Arguments, Name
from connector.call import Call
from connector.errors import ArgumentError, ConnectorError, SettingsError
from connector.models import Json, Reply
from connector.output.budget import Budget, non_empty
from connector.scope import names
from connector.sync import dataset as datasets
from connector.sync.credentials import Credentials
from connector.sync.report import Progress, Report
from connector.sync.run import Options, sync
from connector.sync.scan import scan
from connector.tasks import outcome, together
from connector.text import clip, count, fold, quote, some, to_json
from connector.tools.base import Tool

_RESERVED_FRACTION = 0.2  # Stop waiting for parses when this fraction of the timeout remains, to run the deletions.
_PENDING_NOTE = "Some files are not yet parsed. Their old text stays searchable. Call again to finish."


class RefreshArguments(Arguments, frozen=True):
    dataset_id: Name = Field("", description="One dataset, by name or id. Default: every one that has a folder.")


class _CallProgress(Progress):
    """Sends the number of remaining files to the client as MCP progress notifications."""

    def __init__(self, call: Call, dataset: str) -> None:
        self._call = call
        self._dataset = dataset

    def remaining(self, files: int) -> None:
        self._call.progress(f"{quote(self._dataset)}: {count(files, 'file')} to go")


async def refresh(call: Call, arguments: RefreshArguments) -> Reply:
    """Sync the requested datasets concurrently, and the folders of each dataset one after another."""
    folders, notes = await _folders_by_dataset(call, arguments.dataset_id)

    async def sync_dataset(dataset: str) -> list[tuple[str, Report | ConnectorError]]:
        return [(dataset, await outcome(_sync_folder(call, dataset, folder))) for folder in folders[dataset]]

    results_by_dataset = await together(map(sync_dataset, folders))
    results = [result for dataset_results in results_by_dataset for result in dataset_results]
    errors = [result for _, result in results if isinstance(result, ConnectorError)]
    if len(errors) == len(results):
        raise errors[0]
    if any(isinstance(result, Report) and result.pending for _, result in results):
        notes.insert(0, _PENDING_NOTE)
    return Reply(_render(results, [*notes, *call.notes], Budget(call.settings.max_bytes)))


async def _folders_by_dataset(call: Call, reference: str) -> tuple[dict[str, list[Path]], list[str]]:
    """Return the folders of the dataset `reference`, or of all datasets if it is empty, and notes for the result."""
    if call.settings.demo:
        raise SettingsError("The demo backend reads its folder at start-up. Restart it to see a change.")
    if not call.settings.sync:
        raise SettingsError("RAGFLOW_SYNC lists no folder. Set it like Docs=/srv/docs,Code=/srv/app.")
    folders = defaultdict(list)
    # Entries can spell a dataset in different ways. Use the first, so that its folders are not synced concurrently.
    spellings: dict[str, str] = {}
    allowed, notes = [], []
    for entry, folder in call.settings.sync:
        try:
            dataset = await datasets.find(call.ragflow, entry)
        except datasets.NotAllowed:
            notes = ["RAGFLOW_SYNC lists a dataset that RAGFLOW_DATASETS does not allow. It was not synced."]
            continue
        name = dataset.name if dataset else entry
        allowed.append(quote(name))
        if not reference or fold(reference) == fold(name) or (dataset and names.matching(reference, [dataset])):
            folders[spellings.setdefault(fold(name), entry)].append(folder)
    if not allowed:
        raise SettingsError(notes[0])
    if not folders:
        raise ArgumentError(f"No folder is synced to {quote(reference)}. There are: {some(dict.fromkeys(allowed))}.")
    return folders, notes


async def _sync_folder(call: Call, dataset: str, folder: Path) -> Report:
    def stop_waiting() -> bool:
        return call.ragflow.seconds_left() < call.settings.timeout * _RESERVED_FRACTION

    try:
        scanning = asyncio.to_thread(scan, folder, Credentials.of(call.ragflow))
        found = await asyncio.wait_for(scanning, call.ragflow.seconds_left())
    except TimeoutError:
        raise SettingsError("The folder takes longer to read than RAGFLOW_TIMEOUT. Use ragflow-mcp sync.") from None
    return await sync(call.ragflow, found, Options(dataset), _CallProgress(call, dataset), stop_waiting)


def _render(results: list[tuple[str, Report | ConnectorError]], notes: list[str], budget: Budget) -> str:
    """Return the result as JSON, naming as many files as the budget allows."""
    reports = [result for _, result in results if isinstance(result, Report)]
    longest = max(
        len(files)
        for report in reports
        for files in (
            report.pending,
            report.deleted,
            report.failed,
            report.without_text,
            report.skipped,
            report.warnings,
        )
    )

    def render(size: int) -> str:
        max_files = size - 1  # The smallest size, 1, names no files and has only the counts.
        rows = [_row(dataset, result, max_files, budget) for dataset, result in results]
        cut = ["Not every file is listed. ragflow-mcp sync lists them all."] if max_files < longest else []
        return to_json({"syncs": rows} | non_empty(notes=budget.short_notes([*notes, *cut])))

    return budget.write_largest(longest + 1, render)


def _row(dataset: str, result: Report | ConnectorError, max_files: int, budget: Budget) -> Json:
    if isinstance(result, ConnectorError):
        return {"dataset": clip(dataset, budget.name_bytes), "error": clip(str(result), budget.row_bytes)}
    row: Json = {"dataset": clip(result.dataset, budget.name_bytes), "in_step": result.is_synced}
    return row | non_empty(
        **result.counts(),
        parsing_files=result.pending[:max_files],
        deleted_files=result.deleted[:max_files],
        failed_files=dict(sorted(result.failed.items())[:max_files]),
        files_without_text=result.without_text[:max_files],
        skipped_files=dict(sorted(result.skipped.items())[:max_files]),
        warnings=dict(sorted(result.warnings.items())[:max_files]),
    )


TOOL = Tool(
    key="refresh",
    title="Refresh RAGFlow from its folders",
    description=(
        "Bring datasets up to date with the folders that the operator has set: upload new and edited files, and "
        "delete the documents of removed ones. Use it after files have changed, before searching them."
    ),
    arguments=RefreshArguments,
    run=refresh,
    slow=True,
    annotations=types.ToolAnnotations(
        read_only_hint=False, destructive_hint=True, idempotent_hint=True, open_world_hint=False
    ),
)
