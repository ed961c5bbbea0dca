"""The settings, and where they come from: flags, then the environment, then .env.local, then .env."""

from connector.settings.field_types import Credential, Format, Lower, Names, bare_credential
from connector.settings.loading import load
from connector.settings.model import OPTIONAL_TOOLS, VARIABLES, WRITING_TOOLS, Settings

__all__ = [
    "OPTIONAL_TOOLS",
    "VARIABLES",
    "WRITING_TOOLS",
    "Credential",
    "Format",
    "Lower",
    "Names",
    "Settings",
    "bare_credential",
    "load",
]
