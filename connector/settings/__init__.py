"""The settings. In order of precedence, they come from flags, the environment, .env.local and .env."""

from connector.settings.field_types import Credential, Format, Lower, Names, bare_credential
from connector.settings.loading import load
from connector.settings.model import OPTIONAL_TOOLS, VARIABLES, WRITING_TOOLS, Settings, spellings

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
    "spellings",
]
