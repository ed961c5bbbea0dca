"""The entry point: read flags and settings, then start the server or run a command."""

import gc
import os
import signal
import sys
from contextlib import AsyncExitStack, suppress
from pathlib import Path
from typing import TYPE_CHECKING, NoReturn

if TYPE_CHECKING:
    from connector.flags import Flags
    from connector.settings import Settings

# The other imports are inside functions on purpose. Together they take most of a second. The signal handlers must be
# installed before that, and --help, a settings error and the commands need only some of the imports.


def main() -> NoReturn:
    # Process 1 of a container ignores a signal that has no handler.
    for signal_number in (signal.SIGTERM, signal.SIGINT):
        signal.signal(signal_number, lambda number, _: os._exit(128 + number))
    gc.disable()  # Imports create almost no garbage, so collecting during them only costs time.
    # Without this, pydantic looks for plugins in the metadata of every installed package.
    os.environ.setdefault("PYDANTIC_DISABLE_PLUGINS", "1")
    status = _run_and_report_errors()
    with suppress(OSError):
        sys.stdout.flush()
    # Docker's gateway returns a result only after the process exits. Everything is closed, so skip Python's teardown.
    os._exit(status)


def _run_and_report_errors() -> int:
    """Run the program, print any expected error as one line, and return the exit status."""
    import asyncio

    from connector import flags, log, settings
    from connector.errors import ConnectorError, SettingsError

    command = ""
    try:
        parsed = flags.parse(sys.argv[1:])
        command = parsed.command
        loaded = settings.load(parsed.settings, os.environ, Path.cwd(), demo=parsed.demo is not None)
        log.configure(loaded)
        return asyncio.run(_run(parsed, loaded))
    except ConnectorError as error:
        if command == "doctor":
            from connector.cli import doctor

            doctor.report("FAIL", "settings", str(error))
        else:
            print(f"ragflow-mcp: {error}", file=sys.stderr)
        return 2 if isinstance(error, SettingsError) else 1
    except BrokenPipeError:  # The reader closed the pipe, as in `ragflow-mcp search ... | head`.
        return 0


async def _run(flags: "Flags", settings: "Settings") -> int:
    """Run the server or the command, and return the exit status."""
    from connector.ragflow import Connector, Ragflow

    async with AsyncExitStack() as stack:
        if flags.demo is not None:
            from connector.demo import backend

            settings = await stack.enter_async_context(backend.in_place_of_ragflow(settings, flags.demo))
        connector = Connector(settings)
        stack.push_async_callback(connector.close)

        if flags.command == "serve":
            from connector.server import serve

            _resume_gc()
            await serve(connector)
            return 0

        sys.stdout.reconfigure(errors="replace")  # type: ignore[union-attr]
        if flags.sync:
            from connector.cli import sync

            _resume_gc()
            return 0 if await sync.run(Ragflow(connector, settings.api_key), flags.sync) else 1

        if flags.evaluation:
            from connector.cli import evaluate

            _resume_gc()
            return 0 if await evaluate.run(connector, flags.evaluation) else 1

        from connector.call import Call
        from connector.cli import doctor, search

        _resume_gc()
        if flags.command == "doctor":
            return 0 if await doctor.run(connector) else 1
        await search.run(Call(Ragflow.for_one_call(connector, settings.api_key), settings), flags.search)
        return 0


def _resume_gc() -> None:
    """Enable garbage collection again after the imports, and exempt the objects that they created."""
    gc.freeze()
    gc.set_threshold(10_000)  # A call creates thousands of objects, and reference counting frees nearly all of them.
    gc.enable()


if __name__ == "__main__":
    main()
