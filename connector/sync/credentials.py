"""Detects files that contain keys, so that they are never uploaded."""

import os
import re
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple, Self

from connector.ragflow import Ragflow

_SECRET_NAME = re.compile(r"(?i).*\.(env|key|pem|ppk)|id_(rsa|dsa|ecdsa|ed25519)(_sk)?")
_PRIVATE_KEY = re.compile(
    rb"""
    # A PEM, OpenSSH or PGP header. A line break or a key body must follow, because prose may mention the header.
    BEGIN\ [A-Z0-9 ]{0,20} PRIVATE\ KEY (\ BLOCK)? \ ?-{4,5}
        ( [ \t]*[\r\n] | \ *\\[rn] | (?s:.{0,80}?) [A-Za-z0-9+/]{40} )
    # The same header, encoded in base64.
    | LS0tLS1CRUdJTi [A-Za-z0-9+/]{0,30} ( UFJJVkFURSBLRV | BSSVZBVEUgS0VZ | QUklWQVRFIEtFW )
    | PuTTY-User-Key-File-\d:
    | AGE-SECRET-KEY-1[A-Z0-9]{50}
    """,
    re.VERBOSE,
)
OVERLAP_BYTES = 1000  # Blocks must be checked with this much overlap, to find a key that spans two blocks.


class Credentials(NamedTuple):
    """The connector's own secrets, with checks for those and for private keys in general."""

    api_key: str = ""
    api_key_file: str = ""

    @classmethod
    def of(cls, ragflow: Ragflow) -> Self:
        return cls(ragflow.key, ragflow.connector.settings.api_key_file)

    def check_name(self, source: Path) -> str:
        """Return the reason why a file at this path must not be uploaded, or an empty string."""
        with suppress(OSError):
            if self.api_key_file and os.path.samefile(source, self.api_key_file):
                return "it is the file in RAGFLOW_API_KEY_FILE"
        return "its name suggests that it contains keys or passwords" if _SECRET_NAME.fullmatch(source.name) else ""

    def check_content(self, data: bytes) -> str:
        """Return the reason why a file that contains `data` must not be uploaded, or an empty string."""
        if self.api_key and self.api_key.encode() in data:
            return "it contains the RAGFlow API key"
        return "it contains a private key" if _PRIVATE_KEY.search(data) else ""


NO_CREDENTIALS = Credentials()
