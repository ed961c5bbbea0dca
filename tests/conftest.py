import pytest
from hypothesis import HealthCheck, settings

from connector.ragflow import session
from tests.code.shop import start_shop
from tests.fake import VERSIONS, FakeRagflow
from tests.grep.library import start_library
from tests.sync.site import open_site

settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def _no_proxy_and_short_backoff(monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1,localhost", prepend=",")
    monkeypatch.setattr(session, "_BACKOFF_SECONDS", 0.001)


@pytest.fixture(params=VERSIONS)
async def ragflow(request):
    """An empty account, on each version in turn."""
    backend = await FakeRagflow(request.param).start()
    yield backend
    await backend.stop()


@pytest.fixture
async def backend():
    """One version with one small dataset, for behaviour that no version changes."""
    backend = await FakeRagflow().start()
    manuals = backend.account.add("Manuals")
    manuals.add("pump.md", [f"pump step {step}" for step in range(5)], {"year": 2024})
    manuals.add("valve.md", ["pump and valve"], {"year": 2020})
    yield backend
    await backend.stop()


@pytest.fixture
async def shop_backend():
    """A fake RAGFlow with a small Python project, for the code tool."""
    backend = await start_shop("0.27.0")
    yield backend
    await backend.stop()


@pytest.fixture(params=VERSIONS)
async def site(request, tmp_path):
    """An empty folder and a RAGFlow that takes writes, on each version in turn."""
    async with open_site(request.param, tmp_path / "docs") as site:
        yield site


@pytest.fixture
async def library():
    server = await start_library("0.27.0")
    yield server
    await server.stop()


@pytest.fixture(params=VERSIONS)
async def library_of_each_version(request):
    server = await start_library(request.param)
    yield server
    await server.stop()
