"""Write the result of `ragflow_grep`."""

from collections.abc import Iterator, Sequence
from os.path import commonprefix

from connector.call import Call
from connector.errors import TimedOut
from connector.files.listing import Listed
from connector.grep.matching import Line
from connector.grep.search import Findings, OutOfRoom
from connector.models import Dataset, Document, Json
from connector.output.budget import Budget, non_empty
from connector.output.masking import Masker
from connector.output.row_pages import quoted_path, skipped_notes, write_page
from connector.text import clip, count, json_size, some

# With these limits, one row and the notes fit in the smallest budget.
_PATH_SHARE = 1 / 6
_LINE_SHARE = 1 / 16
_MIN_LINE_BYTES = 200
_MASK_CONTEXT_BYTES = 2000  # This much text on each side of a window is enough to recognize a secret.
_NARROW = "narrow it with dataset_ids or document_ids"


class ResultWriter:
    def __init__(self, call: Call, text: str, budget: Budget) -> None:
        self._call = call
        self._budget = budget
        self._masker = Masker(call.settings, call.ragflow.key)
        self._match_bytes = json_size(text)
        self._line_bytes = max(budget.share(_LINE_SHARE), _MIN_LINE_BYTES)

    def write(self, findings: Findings, listed: Listed, datasets: Sequence[Dataset], page: int) -> str:
        read_ids = {document.dataset_id for document in listed.enabled}
        names = {dataset.id: dataset.name for dataset in datasets if len(read_ids) > 1}
        rows = (
            self._row(document, line, names.get(document.dataset_id, ""))
            for document, lines in findings.matches
            for line in lines
        )
        notes = [*_coverage_notes(findings, listed), *self._call.notes]
        return write_page(rows, page, self._budget, notes, total=findings.total)

    def _row(self, document: Document, line: Line, dataset_name: str) -> Json:
        name_bytes = self._budget.name_bytes
        row = non_empty(dataset=clip(dataset_name, name_bytes))
        row["file"] = clip(document.path, self._budget.share(_PATH_SHARE))
        if line.chunk:
            row |= non_empty(page=line.chunk.page, chunk_id=clip(line.chunk.id, name_bytes))
        else:
            row["line"] = line.number
        if len(line.text) <= self._line_bytes:
            text = self._masker.mask_text(line.text.decode(), line.before, line.after)
            if json_size(text) <= self._line_bytes:
                return row | {"text": text}
        return row | {"text": self._window(line), "cut": True}

    def _window(self, line: Line) -> str:
        """Return the part of a long line around its first match, with an ellipsis where text is left out."""
        offset, reach = line.match_offset, self._line_bytes + _MASK_CONTEXT_BYTES
        before = line.text[max(offset - reach, 0) : offset].decode(errors="ignore")
        rest = line.text[offset : offset + reach].decode(errors="ignore")
        # Mask before cutting, because a part of a secret is no longer recognized.
        earlier_lines = line.before if offset <= reach else ""
        masked = self._masker.mask_text(before + rest, earlier_lines)
        before = commonprefix([masked, self._masker.mask_text(before, earlier_lines)])  # noqa: RUF071
        before_bytes = max(self._line_bytes - self._match_bytes, 0) // 2
        shown_before = clip(before[::-1], before_bytes)[::-1]
        return shown_before + clip(masked[len(before) :], self._line_bytes - json_size(shown_before))


def _coverage_notes(findings: Findings, listed: Listed) -> Iterator[str]:
    """Say how many documents were read, and why the others were not."""
    documents = count(len(listed.enabled), "document")
    read = f"{findings.read} of {documents}"
    if findings.not_reached:
        if isinstance(findings.stopped_by, OutOfRoom):
            yield f"Partial result: read {read}, and no more fit in memory. Use a longer text, or {_NARROW}."
        else:
            cause = "the time ran out" if isinstance(findings.stopped_by, TimedOut) else "RAGFlow stopped answering"
            yield f"Partial result: read {read} before {cause}. Repeat the call to continue, or {_NARROW}."
    elif findings.skipped:
        yield f"Read {read}. {len(findings.skipped)} could not be read, so matches may be missing."
    else:
        yield f"Read all {documents}." if findings.read > 1 else f"Read {documents}."
    if findings.expired:
        stale = count(findings.expired, "document")
        yield f"Recent edits to chunks may be missing: an older copy of {stale} was read. Repeat the call to renew it."
    yield from skipped_notes(findings.skipped)
    if guessed := [quoted_path(document) for document in findings.guessed]:
        yield f"The encoding of {some(guessed, 5)} had to be guessed, so text that is not ASCII may be missed there."
    yield from listed.notes()
