"""A RAGFlow on loopback that misbehaves as 0.21.1 and 0.27.0 were recorded to, and as 1.0 is described."""

from tests.fake.account import KEY, Account
from tests.fake.server import VERSIONS, FakeRagflow

__all__ = ["KEY", "VERSIONS", "Account", "FakeRagflow"]
