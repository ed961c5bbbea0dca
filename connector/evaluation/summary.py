"""Summarize an evaluation as JSON. The text report is written from the same summary."""

from statistics import median

from connector.evaluation.misses import next_step
from connector.evaluation.run import Configuration, Evaluation, Verdict
from connector.models import Json
from connector.output.masking import Masker
from connector.settings import Settings


def summarize(evaluation: Evaluation, settings: Settings, compare: bool) -> Json:
    """Return the figures, misses and errors. Questions with an error are left out of every figure."""
    mask = Masker(settings).mask_text
    configured = evaluation.configurations[0]
    misses = []
    for question, verdicts in evaluation.verdicts.items():
        if miss := verdicts[configured].miss:
            row: Json = {"row": question.row, "question": mask(question.text), "cause": miss.cause.value}
            row["detail"] = mask(miss.detail)
            row["next_step"] = next_step(miss.cause, settings.format, has_reranker=bool(configured.rerank_id))
            if compare:
                row["found_with"] = [other._asdict() for other, verdict in verdicts.items() if not verdict.miss]
            misses.append(row)
    errors = [
        {"row": question.row, "question": mask(question.text), "error": mask(str(error))}
        for question, error in evaluation.errors.items()
    ]
    figures = [
        _figures(configuration, [verdicts[configuration] for verdicts in evaluation.verdicts.values()])
        for configuration in evaluation.configurations
    ]
    return {
        "questions": len(evaluation.verdicts) + len(errors),
        "concurrency": evaluation.concurrency,
        "format": settings.format,
        **figures[0],
        **({"comparison": figures} if compare else {}),
        "misses": misses,
        "errors": errors,
    }


def _figures(configuration: Configuration, verdicts: list[Verdict]) -> Json:
    def percent(number: int) -> float | None:
        return round(100 * number / len(verdicts), 1) if verdicts else None

    found = sum(not verdict.miss for verdict in verdicts)
    baseline_found = sum(verdict.found_by_baseline for verdict in verdicts)
    seconds = [verdict.seconds for verdict in verdicts if verdict.seconds is not None]
    return {
        **configuration._asdict(),
        "found": found,
        "percent": percent(found),
        "baseline_found": baseline_found,
        "baseline_percent": percent(baseline_found),
        "median_ms": round(1000 * median(seconds)) if seconds else None,
    }
