"""A fake RAGFlow server. It has the quirks that were recorded from 0.21.1 and 0.27.0, and those described for 1.0."""

from tests.fake.account import KEY, Account
from tests.fake.server import VERSIONS, FakeRagflow

__all__ = ["KEY", "VERSIONS", "Account", "FakeRagflow"]
