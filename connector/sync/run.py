"""One sync, from a scanned folder to its report."""

from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

from connector.errors import Refused, TimedOut
from connector.ragflow import Ragflow
from connector.ragflow.writes import Writer
from connector.sync import dataset as datasets
from connector.sync.apply import Run
from connector.sync.identity import sync_name
from connector.sync.plan import Plan
from connector.sync.report import Progress, Report
from connector.sync.scan import Scan
from connector.text import count, quote


class Options(NamedTuple):
    dataset: str = ""  # A name or id. By default, the folder's name.
    link_base: str | None = None  # By default, the one that the folder's documents have.
    dry_run: bool = False
    force: bool = False
    name: str = ""  # The sync's. By default, `identity` finds it.


async def sync(
    ragflow: Ragflow,
    scan: Scan,
    options: Options,
    progress: Progress | None = None,
    hurry: Callable[[], bool] = lambda: False,
) -> Report:
    """Once `hurry()` is true, it waits for no parse, and reports what is left as pending."""
    if not scan.files and not scan.failed and not options.force:
        skipped = f" ({count(len(scan.skipped), 'file')} skipped)" if scan.skipped else ""
        raise Refused(
            f"The folder {quote(scan.name)} is empty of files to sync{skipped}, so nothing was changed. Check the "
            "path or the mount. To delete its documents, run ragflow-mcp sync with --force."
        )
    name = options.dataset.strip() or scan.name.strip()
    dataset = await datasets.find(ragflow, name)
    report = Report(dataset.name if dataset else name, not dataset, skipped=scan.skipped, failed=dict(scan.failed))
    listing = await Writer(ragflow, dataset.id).documents() if dataset else []
    first = Plan(replace(scan, name=options.name or sync_name(scan, listing)), listing, options.link_base)
    if first.scan.name != scan.name:
        report.name = first.scan.name
    if not options.force:
        first.check_deletions()
    changes = {path: first.change(file) for path, file in scan.files.items()}
    # A copy that never parsed is what a killed run left, not a document that anyone loses.
    changes |= {path: "deleted" for path, copies in first.gone.items() if any(copy.parsed for copy in copies)}

    if not options.dry_run:
        dataset = dataset or await datasets.create(ragflow, name)
        run = Run(Writer(ragflow, dataset.id), first, ragflow.connector.settings.timeout, progress or Progress())
        try:
            await run.until_in_step(hurry)
        except TimedOut:
            if not hurry():
                raise
        finally:
            ragflow.connector.forget()
        report.failed |= run.failed
        report.without_text = run.plan.without_text()
        left = {path for path, file in scan.files.items() if run.plan.step(file)} | (set(run.plan.gone) & set(changes))
        report.pending = sorted(left - set(run.failed))
        changes = {path: change for path, change in changes.items() if path not in left}

    report.changes = {path: change for path, change in changes.items() if change != "unchanged"}
    report.unchanged = len(changes) - len(report.changes)
    return report
