"""Faults to put in `FakeRagflow.faults`."""

import asyncio
import math

from aiohttp import web


def on(ending, act, times=math.inf, when=lambda seen: True):
    """Build a fault that returns `await act(request)` for the first `times` requests whose path has this ending."""

    async def fault(request, seen):
        nonlocal times
        if seen.path.endswith(ending) and times > 0 and when(seen):
            times -= 1
            return await act(request)
        return None

    return fault


def reply(body="", status=200, **options):
    async def act(request):
        if isinstance(body, str):
            return web.Response(text=body, status=status, **options)
        return web.json_response(body, status=status, **options)

    return act


async def drop(request):
    request.transport.abort()
    return web.Response()


async def hang(request):
    await asyncio.Event().wait()
