"""The progress callbacks of a sync, and its final report."""

from dataclasses import dataclass, field

from connector.text import one_line, quote

CHANGES = ("added", "updated", "moved", "deleted")


class Progress:
    """Progress callbacks that do nothing. The sync command and the refresh tool override them."""

    def remaining(self, files: int) -> None:
        """Report the number of files that still need work."""

    def sent(self, path: str) -> None:
        """Report that a file has been uploaded and is about to be parsed."""

    def deleted(self, path: str) -> None:
        """Report that a removed file's document has been deleted."""


@dataclass
class Report:
    """What a sync did or, in a dry run, would do. Files are identified by their paths in the folder."""

    dataset: str
    created: bool = False  # Whether the dataset is new.
    name: str = ""  # The name of the sync, if it differs from the folder's name.
    changes: dict[str, str] = field(default_factory=dict)  # Maps each changed path to one of CHANGES.
    unchanged: int = 0
    pending: list[str] = field(default_factory=list)  # Files that were unfinished when the sync stopped waiting.
    skipped: dict[str, str] = field(default_factory=dict)  # `skipped` and `failed` map paths to reasons.
    failed: dict[str, str] = field(default_factory=dict)
    without_text: list[str] = field(default_factory=list)  # Files in which RAGFlow found no text.
    warnings: dict[str, str] = field(default_factory=dict)  # Problems with files that were synced anyway.

    @property
    def is_synced(self) -> bool:
        return not self.failed and not self.pending

    @property
    def deleted(self) -> list[str]:
        return sorted(path for path, change in self.changes.items() if change == "deleted")

    def counts(self) -> dict[str, int]:
        changes = list(self.changes.values())
        counts = {change: changes.count(change) for change in CHANGES}
        counts |= {"unchanged": self.unchanged, "skipped": len(self.skipped), "failed": len(self.failed)}
        if self.pending:
            counts["parsing"] = len(self.pending)
        return counts

    def problems(self) -> list[str]:
        """Return one line for each skipped file, warning, file without text and failure, in that order."""
        empty = dict.fromkeys(self.without_text, "RAGFlow found no text in it, so no search will find it")
        kinds = {"skipped": self.skipped, "warning": self.warnings, "empty": empty, "failed": self.failed}
        return [
            one_line(f"{word} {path}: {reason}")  # A file name can contain terminal escape sequences.
            for word, reasons in kinds.items()
            for path, reason in sorted(reasons.items())
        ]

    def summary(self) -> str:
        counts = ", ".join(f"{number} {word}" for word, number in self.counts().items())
        name = f", as {quote(self.name, 300)}" if self.name else ""
        new = " (new)" if self.created else ""
        return f"{quote(self.dataset, 400)}{new}{name}: {counts}."
