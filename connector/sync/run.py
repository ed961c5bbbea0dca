"""Runs one sync: finds the dataset, identifies the sync, plans the changes, applies them and builds the report."""

from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

from connector.errors import Refused, TimedOut
from connector.ragflow import Ragflow
from connector.ragflow.rate_limit import RateLimitRetry
from connector.ragflow.writes import Writer
from connector.sync import dataset as datasets
from connector.sync.apply import Run
from connector.sync.identity import paths_to_mark_with_origin, sync_name
from connector.sync.listing import Lister
from connector.sync.plan import Plan, Policy
from connector.sync.report import Progress, Report
from connector.sync.scan import Scan
from connector.text import count, quote, some


class Options(NamedTuple):
    """The user's choices for one sync. They correspond to the flags of `ragflow-mcp sync`."""

    dataset: str = ""  # A name or id. By default, the folder's name.
    link_base: str | None = None  # The URL prefix of the documents' links. None keeps their current prefix.
    dry_run: bool = False
    force: bool = False
    name: str = ""  # The name of the sync. By default, `identity.sync_name` chooses it.


async def sync(
    ragflow: Ragflow,
    scan: Scan,
    options: Options,
    progress: Progress | None = None,
    stop_waiting: Callable[[], bool] = lambda: False,
) -> Report:
    """Sync a scanned folder to its dataset.

    Once `stop_waiting()` is true, stop waiting for parses and report the unfinished files as pending.
    """
    if not scan.files and not scan.failed and not options.force:
        skipped = f" ({count(len(scan.skipped), 'file')} skipped)" if scan.skipped else ""
        raise Refused(
            f"The folder {quote(scan.name)} is empty, or has no files to sync{skipped}, so nothing was changed. "
            "Check the path or the mount. To delete its documents, run ragflow-mcp sync with --force."
        )
    timeout = ragflow.connector.settings.timeout
    ragflow.rate_limit_retry = RateLimitRetry(max_wait=2 * timeout)
    name = options.dataset.strip() or scan.name.strip()
    dataset = await datasets.find(ragflow, name)
    report = Report(dataset.name if dataset else name, created=not dataset)
    lister = Lister(timeout)
    listing = await lister.documents(Writer(ragflow, dataset.id)) if dataset else []
    scan = replace(scan, name=options.name or sync_name(scan, listing))
    new_origin_paths = paths_to_mark_with_origin(scan, listing, is_named=bool(options.name))
    first_plan = last_plan = Plan(scan, listing, Policy(options.link_base, options.force, new_origin_paths))
    _report_not_uploaded(report, first_plan)
    if scan.name != scan.origin.folder_name:
        report.name = scan.name
    if not options.force:
        first_plan.check_deletions()
    changes = {path: first_plan.change(file) for path, file in scan.files.items()}
    changes |= dict.fromkeys(first_plan.deletions(), "deleted")

    if not options.dry_run:
        dataset = dataset or await datasets.create(ragflow, name)
        run = Run(Writer(ragflow, dataset.id), lister, first_plan, timeout, progress or Progress())
        try:
            await run.apply(stop_waiting)
        except TimedOut:
            if not stop_waiting():
                raise
        finally:
            ragflow.connector.forget()
        last_plan = run.plan
        report.failed |= run.failed
        report.skipped |= run.skipped
        report.without_text = last_plan.without_text()
        unfinished = {path for path, file in scan.files.items() if last_plan.step(file)}
        unfinished |= set(last_plan.removed) & set(changes)
        report.pending = sorted(unfinished - set(run.failed) - set(run.skipped))
        changes = {path: change for path, change in changes.items() if path not in unfinished}

    report.changes = {path: change for path, change in changes.items() if change != "unchanged"}
    report.unchanged = len(changes) - len(report.changes)
    _report_warnings(report, last_plan)
    return report


def _report_not_uploaded(report: Report, plan: Plan) -> None:
    """Add the scan's skipped and failed files to the report, and the folders whose documents are kept."""
    report.failed = dict(plan.scan.failed)
    report.skipped = dict(plan.scan.skipped)
    for path in plan.not_uploadable.intersection(report.skipped):
        report.skipped[path] += (
            "; its document from an earlier sync stays searchable until you remove or ignore the file"
        )
    for reason, documents in plan.kept.items():
        section = report.failed if reason.is_failure else report.skipped
        section[f"{reason.folder}/"] = f"kept {count(documents, 'document')}, because {reason.message}"


def _report_warnings(report: Report, plan: Plan) -> None:
    for path, file in plan.scan.files.items():
        warnings = list(file.warnings) if path in report.changes else []
        if missing := plan.missing_front_matter(file):
            warnings.append(
                f"its metadata lacks the front matter {some([quote(name) for name in missing])}. RAGFlow may have "
                "refused it, because a key that first held a date or a number cannot hold text; change it in the file"
            )
        if warnings:
            report.warnings[path] = "; ".join(warnings)
