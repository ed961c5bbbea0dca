"""`ragflow-mcp eval`: measure the search on a file of questions."""

import json
import sys
from contextlib import suppress

from connector.call import DEMO_NOTE
from connector.cli.progress import progress_bar
from connector.errors import Unavailable
from connector.evaluation import question_file, report
from connector.evaluation.run import evaluate
from connector.evaluation.summary import summarize
from connector.flags import EvalFlags
from connector.ragflow import Connector


async def run(connector: Connector, flags: EvalFlags) -> bool:
    """Print the report. Return whether every request succeeded and the share found reaches --min."""
    questions = question_file.read(flags.file)
    with progress_bar("Searching", len(questions), "search") as bar:

        def advance(total: int) -> None:
            bar.total = total
            bar.update()

        evaluation = await evaluate(connector, questions, flags.compare, advance)
    summary = summarize(evaluation, connector.settings, flags.compare)
    with suppress(BrokenPipeError):  # The exit status must be right in `ragflow-mcp eval ... | head` too.
        print(json.dumps(summary, indent=2) if flags.as_json else report.write(summary), flush=True)
    if connector.settings.demo:
        print(f"\n{DEMO_NOTE}", file=sys.stderr)
    if evaluation.verdicts and any(isinstance(error, Unavailable) for error in evaluation.errors.values()):
        print("\nIf this run overloaded RAGFlow, lower RAGFLOW_MAX_CONNECTIONS to search more slowly.", file=sys.stderr)

    found, judged = summary["found"], len(evaluation.verdicts)
    is_below_minimum = 100 * found < flags.min_percent * judged
    if is_below_minimum:
        print(f"\nragflow-mcp: Found {found} of {judged}, which is below --min {flags.min_percent:g}.", file=sys.stderr)
    return not is_below_minimum and not evaluation.errors
