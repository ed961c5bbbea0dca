import pytest

from connector.ragflow import writes
from connector.sync import apply


@pytest.fixture(autouse=True)
def _short_pauses(monkeypatch):
    """The fake RAGFlow ends a parse after a number of listings, so there is no need to wait between listings."""
    monkeypatch.setattr(apply, "_FIRST_PAUSE", 0.001)
    monkeypatch.setattr(writes, "_STOP_POLL_SECONDS", 0.02)


@pytest.fixture
def short_stall_limit(monkeypatch):
    """With SHORT_TIMEOUT, a parse counts as stalled after 0.15 s without progress."""
    monkeypatch.setattr(apply, "_STALL_TIMEOUTS", 0.2)
