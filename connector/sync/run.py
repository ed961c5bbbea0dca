"""One sync, from a scanned folder to its report."""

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
            f"The folder {quote(scan.name)} is empty, or has no files to sync{skipped}, so nothing was changed. "
            "Check the path or the mount. To delete its documents, run ragflow-mcp sync with --force."
        )
    timeout = ragflow.connector.settings.timeout
    ragflow.rate_limit_retry = RateLimitRetry(max_wait=2 * timeout)
    name = options.dataset.strip() or scan.name.strip()
    dataset = await datasets.find(ragflow, name)
    report = Report(dataset.name if dataset else name, not dataset)
    lister = Lister(timeout)
    listing = await lister.documents(Writer(ragflow, dataset.id)) if dataset else []
    scan = replace(scan, name=options.name or sync_name(scan, listing))
    new_origin = paths_to_mark_with_origin(scan, listing, is_named=bool(options.name))
    first = last = Plan(scan, listing, Policy(options.link_base, options.force, new_origin))
    _report_unsent(report, first)
    if scan.name != scan.origin.folder_name:
        report.name = scan.name
    if not options.force:
        first.check_deletions()
    changes = {path: first.change(file) for path, file in scan.files.items()}
    changes |= dict.fromkeys(first.deletions(), "deleted")

    if not options.dry_run:
        dataset = dataset or await datasets.create(ragflow, name)
        run = Run(Writer(ragflow, dataset.id), lister, first, timeout, progress or Progress())
        try:
            await run.until_in_step(hurry)
        except TimedOut:
            if not hurry():
                raise
        finally:
            ragflow.connector.forget()
        last = run.plan
        report.failed |= run.failed
        report.skipped |= run.skipped
        report.without_text = last.without_text()
        left = {path for path, file in scan.files.items() if last.step(file)} | (set(last.gone) & set(changes))
        report.pending = sorted(left - set(run.failed) - set(run.skipped))
        changes = {path: change for path, change in changes.items() if path not in left}

    report.changes = {path: change for path, change in changes.items() if change != "unchanged"}
    report.unchanged = len(changes) - len(report.changes)
    _report_warnings(report, last)
    return report


def _report_unsent(report: Report, plan: Plan) -> None:
    """Name what is not uploaded, and say where its documents stay."""
    stays = "; its document from an earlier sync stays searchable until you delete it in RAGFlow"
    report.failed = dict(plan.scan.failed)
    report.skipped = {path: why + (stays if path in plan.unsent else "") for path, why in plan.scan.skipped.items()}
    for doubt, documents in plan.kept.items():
        reasons = report.failed if doubt.is_failure else report.skipped
        reasons[f"{doubt.folder}/"] = f"kept {count(documents, 'document')}, because {doubt.reason}"


def _report_warnings(report: Report, plan: Plan) -> None:
    for path, file in plan.scan.files.items():
        warnings = list(file.warnings) if path in report.changes else []
        if missing := plan.missing_front_matter(file):
            warnings.append(
                f"its metadata lacks the front matter {some([quote(name) for name in missing])}. RAGFlow may have "
                "refused it, as it does text under a key that first held a date or a number; change it in the file"
            )
        if warnings:
            report.warnings[path] = "; ".join(warnings)
