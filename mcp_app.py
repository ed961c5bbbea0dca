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

# The imports below are late on purpose. They take most of a second, which --help, a bad setting and the commands
# need not wait for, and the signal handlers must be in place before them.


def main() -> NoReturn:
    # Process 1 of a container ignores a signal that has no handler.
    for stop in (signal.SIGTERM, signal.SIGINT):
        signal.signal(stop, lambda number, _: os._exit(128 + number))
    gc.disable()  # Imports make no garbage worth looking for.
    os.environ.setdefault("PYDANTIC_DISABLE_PLUGINS", "1")  # Else it reads the metadata of every installed package.
    status = _status()
    with suppress(OSError):
        sys.stdout.flush()
    os._exit(status)  # Everything is closed. Docker's gateway waits for our exit, so skip the interpreter's teardown.


def _status() -> int:
    import asyncio

    from connector import flags, log, settings
    from connector.errors import ConnectorError, SettingsError

    command = ""
    try:
        given = flags.parse(sys.argv[1:])
        command = given.command
        loaded = settings.load(given.settings, os.environ, Path.cwd(), demo=given.demo is not None)
        log.configure(loaded)
        return asyncio.run(_run(given, loaded))
    except ConnectorError as error:
        if command == "doctor":
            from connector.cli import doctor

            doctor.report("FAIL", "settings", str(error))
        else:
            print(f"ragflow-mcp: {error}", file=sys.stderr)
        return 2 if isinstance(error, SettingsError) else 1
    except BrokenPipeError:  # As in `ragflow-mcp search ... | head`.
        return 0


async def _run(flags: "Flags", settings: "Settings") -> int:
    from connector.ragflow import Connector, Ragflow

    async with AsyncExitStack() as stack:
        if flags.demo is not None:
            from connector.demo import backend

            settings = await stack.enter_async_context(backend.in_place_of_ragflow(settings, flags.demo))
        connector = Connector(settings)
        stack.push_async_callback(connector.close)

        if flags.command == "serve":
            sys.modules["watchfiles"] = None  # type: ignore[assignment]  # Else uvicorn loads it, for its reloader.
            from connector.server import serve

            _resume_gc()
            await serve(connector)
            return 0

        sys.stdout.reconfigure(errors="replace")  # type: ignore[union-attr]
        if flags.sync:
            from connector.cli import sync

            _resume_gc()
            return 0 if await sync.run(Ragflow(connector, settings.api_key), flags.sync) else 1

        from connector.call import Call
        from connector.cli import doctor, search

        _resume_gc()
        if flags.command == "doctor":
            return 0 if await doctor.run(connector) else 1
        await search.run(Call(Ragflow.for_one_call(connector, settings.api_key), settings), flags.search)
        return 0


def _resume_gc() -> None:
    gc.freeze()
    gc.set_threshold(10_000)  # A call makes thousands of objects, and nearly all go without a collection.
    gc.enable()


if __name__ == "__main__":
    main()
