"""Write a page of hits in the format and within the budget that the call or the settings ask for."""

from connector.call import Call
from connector.output import compact, formats, page
from connector.output.budget import Budget
from connector.output.page import WrittenPage
from connector.retrieval.pipeline import Results
from connector.tasks import in_thread


async def write(call: Call, results: Results) -> WrittenPage:
    format_name = results.arguments.format or call.settings.format
    if format_name == "full":
        return await page.write_full(call, results)
    budget = Budget(results.arguments.max_bytes or call.settings.max_bytes)
    # Choosing excerpts is CPU-bound, so it runs in a thread and does not block other calls.
    if format_name == "compact":
        return await in_thread(compact.write, call, results, budget)
    return await in_thread(page.HitPage(call, results, formats.BUDGETED[format_name], budget).write)
