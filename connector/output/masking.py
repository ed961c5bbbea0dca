"""Replacing secrets in results with "[masked]".

The secrets in the settings and the caller's key are always masked, unless they are very short. With
`RAGFLOW_MASK_SECRETS`, so is any text that has the shape of a secret. Docker's MCP gateway fails a call whose result
contains such text, so the patterns follow the gateway's own.

In each pattern, the group `secret` is the part to replace. That part is never shorter than the mask, so masking never
takes a result over its size limit. Lookaheads have a bounded length, which keeps the time linear in the text's length.
"""

import json
import re

from connector.settings import Settings, spellings
from connector.text import to_json

MASK = "[masked]"
_MIN_SECRET_LENGTH = 12  # A shorter header value may also be an ordinary word, which a passage must keep.

# Documents quote source code and URLs, where a word can also start after an escape such as \n, %3D or \u003d.
# In a log, it can start after a terminal's color code.
_WORD_START = r"""
    (?: (?<![A-Za-z0-9]) | (?<=\\[nrt]) | (?<=%[0-9A-Fa-f]{2}) | (?<=\\u[0-9A-Fa-f]{4}) | (?<=[\[;\d]\dm) )
"""
_CONTAINS_DIGIT = r"(?=[\w+/=.-]{0,100}\d)"

# Ordinary words end in these prefixes ("network_test_") or start with them ("ghs_classification"). So each pattern
# needs the start of a word, and the length and alphabet of a real token.
_TOKEN_AT_WORD_START = rf"""
    {_WORD_START}
    (?P<secret>
        (?: A3T[A-Z0-9] | AGPA | AIDA | AROA | AIPA | ANPA | ANVA | ASIA ) [A-Z0-9]{{16}} (?![A-Za-z0-9])  # AWS
      | xox[baprs]- [A-Za-z0-9-]{{10}} [\w-]*                                                     # Slack
      | [spr]k_(?:test|live)_ [A-Za-z0-9]{{10}} [\w-]*                                            # Stripe
      | (?: LTAI | NRAK- | NRJS- | EZ[AT]K | dp\.pt\. ) [A-Za-z0-9]{{12,}}
      | gh[pousr]_ [A-Za-z0-9]{{20,}}
      | (?: hf_ | npm_ | ion_ ) [A-Za-z0-9]{{30,}}
      | (?: AIza | glpat- | FLW(?:PUB|SEC)K_TEST ) [\w-]{{12,}}
      | (?: tfp_ | duffel_(?:live|test)_ ) [\w=.-]{{43,}}
      | (?: live | test ) _ (?: [a-f0-9]{{35}} | pub_[a-f0-9]{{31}} ) \b                          # Lob
      | live_ [\w=-]{{40}} (?! [\w=-] | \.\w )                                                    # GoCardless
      | (?: ragflow | sk ) -                                                                      # RAGFlow, OpenAI
        (?= [\w-]{{0,100}} [A-Z] )  # A key mixes letter cases and digits in ways that a hyphenated title does not.
        (?= [\w-]{{0,100}} (?: [A-Za-z0-9]{{20}} | [a-z][A-Z]+\d | \d[a-z]+[A-Z] | [a-z][A-Z]{{2,}}[a-z]
          | [A-Z]\d+[a-zA-Z]+\d | [A-Z][a-z][A-Z][a-z][A-Z] ) )
        [\w-]{{32,}}
    )
"""
# The gateway finds these even inside a word. No ordinary word has their shape.
_TOKEN_ANYWHERE = r"""
    (?P<secret>
        (?: AGE-SECRET-KEY-1 | CLOJARS_ | PMAK- | github_pat_ | shp(?:ss|at|ca|pa)_ | shippo_(?:live|test)_
          | packagist_[ou][ru]t_ | rubygems_ | lin_api_ | xkeysib- | p8e- | pul-
        ) [A-Za-z0-9]{22} [\w-]*
      | (?: eyJrIjoi | pypi-AgE | dckr_pat_ | fio-u- | atlasv1\. ) [\w=-]{27,}
      | (?: pscale_(?:pw|tkn)_ | dt0c01\. ) [\w.-]{32,}
      | AKIA [A-Z0-9]{16} (?![A-Za-z0-9])                    # AWS
      | SG\. [\w.-]{66}                                      # SendGrid
      | pk\. (?: eyJ | [A-Za-z0-9]{40} ) [\w.-]{20,} (?<!\.) # Mapbox
      | SK [0-9a-fA-F]{32}                                   # Twilio
      | dapi [a-h0-9]{32}                                    # Databricks
      | hooks\.slack\.com/services/ [A-Z] [\w+/]{10,}
      | eyJ [\w-]{10,300}+ \. ey [\w/-]{10,}+ \. [\w/=-]*    # A JSON web token
    )
"""
# A key file in JSON, such as Google's, has \n between the lines of the key.
_PRIVATE_KEY = r"""
    begin [ a-z0-9_-]{0,30} private\ key (?:\ block)? \s* -----
    (?P<secret>
        [a-z0-9+/=\\\s]{8,}+ (?=-----)                   # The key, up to its END line.
      | [a-z0-9+/=\\\s]{1,7} -----end                    # A placeholder that is shorter than the mask.
      | (?: (?:\s|\\+[nr])*+ [a-z0-9+/=]{20,}+ )++       # A key whose end is cut off.
    )
"""
# An excerpt can contain lines of a private key without the BEGIN line. They have 64 characters, or 70 from OpenSSH.
_PRIVATE_KEY_LINE = rf"""
    (?: ^ | [\s"] | \\n ) {_CONTAINS_DIGIT}
    (?P<secret> [A-Za-z0-9+/]{{64}} (?<![0-9a-fA-F]{{64}}) (?:[A-Za-z0-9+/]{{6}})? ) (?![\w+/=])
"""
# What can separate a name from its value: an assignment, quotes, Markdown, or the border of a table cell.
_SEPARATOR = r"""(?: [\s:=：>|"'“”‘’`*\\\[] | </?[a-z][^<>]{0,100}> ){1,100}+"""
_NAMED_VALUE = rf"""
    (?: (?:api|access|secret|account|private|aws) \\? [_ -]? key | dockerconfigjson | dockercfg
      | (?: secret | token | password ) (?![ \n]+(?!is\b)\w)  # In a sentence, the next word is not a value.
    )
    (?: `? [ ]is (?= :? [ ] [`"'“] ) )?  # As in: The key is `value`.
    {_SEPARATOR} {_CONTAINS_DIGIT}
    (?= [\w+/=-]{{0,100}} (?: [a-z0-9+/]{{16}} | [a-z]\d+[a-z]+\d )                    # A random string
      | [0-9a-f]{{8}} (?:-[0-9a-f]{{4}}){{4}} )                                        # or a UUID,
    (?! [\w+/=-]{{0,100}}+ (?: \(\w | \.\w{{1,15}}\b (?!\.[\w-]{{20}}) ) )             # but not a function, a file name
    (?! (?: [a-z]{{2,15}}\d? / ){{4}} )                                                # or a path.
    (?P<secret> [\w+/=-]{{20,}} (?: (?:\.[\w-]+)? \.[\w-]{{16,}} )* )
"""
_VALUE_AFTER_VENDOR = rf"""
    (?: adobe | alibaba | asana | atlassian | beamer | bitbucket | contentful | discord | dropbox | facebook | fastly
      | finicity | heroku | hubspot | intercom | linkedin | mailchimp | mailgun | messagebird | newrelic | twitch
      | twitter | linear (?= [\s\S]{{0,35}} ["'] [0-9a-z]{{32}} )  # "linear" is also an ordinary word.
    )
    [\w .,-]{{0,25}} [:=<>|]{{1,3}} [^"']{{0,5}} ["'] {_CONTAINS_DIGIT}
    (?P<secret> (?:sl\.(?:u\.)?)? [\w=-]{{32,}}+ | wpl_ap1\.[\w=.-]{{16,}}+ | [a-z0-9]{{14,}}+ ) (?: \\? ["'] | $ )
"""
_SERVICE_ACCOUNT = r""" "type":\ "(?P<secret>service_account)" """  # This is no secret, but the gateway blocks it.

# These search a lower-case copy of the text, which is five times as fast as re.IGNORECASE.
_LOWER_CASE_PATTERNS = (_PRIVATE_KEY, _NAMED_VALUE, _VALUE_AFTER_VENDOR)
_PATTERNS = (_TOKEN_AT_WORD_START, _TOKEN_ANYWHERE, _PRIVATE_KEY_LINE, _SERVICE_ACCOUNT)


class Masker:
    """Masks the secrets that one caller must not see in a result."""

    def __init__(self, settings: Settings, caller_key: str = "") -> None:
        secrets = (*spellings([caller_key]), *settings.secrets)
        self._secrets = [secret for secret in secrets if len(secret) >= _MIN_SECRET_LENGTH]
        self._use_patterns = settings.mask_secrets

    def may_change(self, text: str) -> bool:
        """Return False if masking is certain to leave the text or result unchanged. This check is cheap."""
        return self._use_patterns or any(secret in text for secret in self._secrets)

    def mask_result(self, result: str) -> str:
        """Mask a tool's result. If each line is a JSON object, mask the strings in it and serialise it again."""
        try:
            objects = [json.loads(line) for line in result.split("\n")] if result.startswith("{") else []
        except ValueError:
            objects = []
        if not objects:
            return self.mask_text(result)
        return "\n".join(to_json(self._mask_json(item)) for item in objects)

    def mask_text(self, text: str, prefix: str = "", suffix: str = "") -> str:
        """Mask plain text. The patterns also see the text around it, such as the name of a value."""
        for secret in self._secrets:
            text = text.replace(secret, MASK)
        if not self._use_patterns or len(text + suffix) < len(MASK):
            return text
        searched = prefix + text + suffix
        lower_case = searched.encode(errors="replace").lower().decode()  # str.lower() can change the length.
        spans = [span for pattern in _PATTERNS for span in _find(pattern, searched)]
        spans += [span for pattern in _LOWER_CASE_PATTERNS for span in _find(pattern, lower_case)]
        spans = [(max(start - len(prefix), 0), end - len(prefix)) for start, end in spans if end > len(prefix)]

        kept, position = [], 0
        for start, end in sorted(spans):
            if start >= len(text):
                break
            if start >= position:
                kept.append(text[position:start])
            position = max(position, end)  # Secrets that overlap share one mask.
        return MASK.join([*kept, text[position:]])

    def _mask_json(self, value: object, name: str = "") -> object:
        """Mask every string in a JSON value. `name` is the key that the value is stored under."""
        # A comprehension would add a second stack frame per level, and overflow on deeply nested metadata.
        if isinstance(value, dict):
            masked_fields = {}
            for key, item in value.items():
                masked_fields[self.mask_text(key)] = self._mask_json(item, key)
            return masked_fields
        if isinstance(value, list):
            masked_items = []
            for item in value:
                masked_items.append(self._mask_json(item, name))
            return masked_items
        if isinstance(value, str):
            return self.mask_text(value, prefix=f'"{name}":"')
        return value


def _find(pattern: str, text: str) -> list[tuple[int, int]]:
    """Return the start and end of each secret that the pattern finds."""
    return [match.span("secret") for match in re.finditer(pattern, text, re.VERBOSE | re.ASCII)]
