"""What a sync tells: while it runs, and at its end."""

from dataclasses import dataclass, field

from connector.text import one_line, quote

CHANGES = ("added", "updated", "moved", "deleted")


class Progress:
    """Shows nothing. The command and the refresh tool have subclasses."""

    def left(self, files: int) -> None:
        """This many files are not yet in step."""

    def sent(self, path: str) -> None:
        """The file is in RAGFlow, and is about to be parsed."""

    def deleted(self, path: str) -> None:
        """The document of this path has been deleted."""


@dataclass
class Report:
    dataset: str
    created: bool = False
    name: str = ""  # The sync's, where it is not the folder's.
    changes: dict[str, str] = field(default_factory=dict)  # Each path's word from CHANGES.
    unchanged: int = 0
    pending: list[str] = field(default_factory=list)  # The time ran out first.
    skipped: dict[str, str] = field(default_factory=dict)  # Paths and reasons.
    failed: dict[str, str] = field(default_factory=dict)
    without_text: list[str] = field(default_factory=list)
    warnings: dict[str, str] = field(default_factory=dict)  # About files that were synced.

    @property
    def in_step(self) -> bool:
        return not self.failed and not self.pending

    @property
    def deleted(self) -> list[str]:
        return sorted(path for path, change in self.changes.items() if change == "deleted")

    def counts(self) -> dict[str, int]:
        words = list(self.changes.values())
        counts = {word: words.count(word) for word in CHANGES}
        counts |= {"unchanged": self.unchanged, "skipped": len(self.skipped), "failed": len(self.failed)}
        if self.pending:
            counts["parsing"] = len(self.pending)
        return counts

    def problems(self) -> list[str]:
        """A line for each file that is not in the dataset as it is in the folder. Failures come last."""
        empty = dict.fromkeys(self.without_text, "RAGFlow found no text in it, so no search will find it")
        kinds = {"skipped": self.skipped, "warning": self.warnings, "empty": empty, "failed": self.failed}
        return [
            one_line(f"{word} {path}: {reason}")  # A file's name could otherwise steer the terminal.
            for word, reasons in kinds.items()
            for path, reason in sorted(reasons.items())
        ]

    def summary(self) -> str:
        counts = ", ".join(f"{number} {word}" for word, number in self.counts().items())
        name = f", as {quote(self.name, 300)}" if self.name else ""
        return f"{quote(self.dataset, 400)}{' (new)' if self.created else ''}{name}: {counts}."
