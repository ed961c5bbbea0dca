"""The settings, and where they come from: flags, then the environment, then .env.local, then .env."""

from connector.settings.model import OPTIONAL_TOOLS, VARIABLES, WRITING_TOOLS, Settings
from connector.settings.sources import load
from connector.settings.values import Credential, Format, Lower, Names, bare_credential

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
