"""Masking secrets in a finished result: the server's own, and with `RAGFLOW_MASK_SECRETS` those of any known kind.

The result may be JSON, so a quote or line break may be escaped, and no secret includes a quote. None is shorter than
its mask, so the result stays within its size. The kinds follow those that Docker's MCP gateway blocks.
"""

import asyncio
import re

from connector.settings import Settings

MASK = "[masked]"
_SHORTEST_SECRET = 12  # A header's value may also be an ordinary word, which a passage must keep.
_STRETCH = 50_000  # Characters to search in one go, since a search stops every other thread.
_LONGEST_SECRET = 20_000

_PREFIXED = r"""
    (?P<secret>
        (?: A3T[A-Z0-9] | AKIA | AGPA | AIDA | AROA | AIPA | ANPA | ANVA | ASIA ) [A-Z0-9]{16,}  # AWS
      | (?: AIza | LTAI | SG\. | eyJrIjoi | AGE-SECRET-KEY-1 | CLOJARS_ | PMAK- | NRAK- | NRJS- | EZ[AT]K
          | FLW(?:PUB|SEC)K_TEST | gh[pousr]_ | github_pat_ | glpat- | dckr_pat_ | pypi-AgE | xox[baprs]-
          | [spr]k_(?:test|live)_ | shp(?:ss|at|ca|pa)_ | shippo_(?:live|test)_ | duffel_(?:live|test)_
          | pscale_(?:pw|tkn)_ | packagist_[ou][ru]t_ | rubygems_ | lin_api_ | xkeysib- | fio-u- | p8e- | tfp_
          | dp\.pt\. | dt0c01\. | hooks\.slack\.com/services/[A-Z]
          | atlasv1\.
        ) [\w+/=.-]{10,} (?<!\.)
      | (?: hf_ | npm_ | pul- | live_ | pk\. ) (?=[\w=-]{0,30}\d) [\w=-]{34} [\w=.-]* (?<!\.)  # Names start so too.
      | hf_ [A-Za-z]{34,}
      | SK [0-9a-fA-F]{32}  |  dapi [a-h0-9]{32}                                             # Twilio, Databricks
      | eyJ [\w-]{10,300}+ \. ey [\w/-]{10,}+ \. [\w/=-]*                                   # A JSON web token
    )
"""
_MODEL_KEY = r"""
    (?P<secret> (?: ragflow | sk (?<![aiu]sk) ) - (?=[\w-]{0,100}[A-Z]) [\w-]{32,} )  # Not risk-, task- or dusk-.
"""
_PRIVATE_KEY = r"""
    BEGIN [ A-Z0-9_-]{0,30} PRIVATE\ KEY (?:\ BLOCK)? \s* -----
    (?P<secret>
        [A-Za-z0-9+/=\\\s]{8,}+ (?=-----)                  # Up to its END line,
      | (?: (?:\s|\\+[nr])*+ [A-Za-z0-9+/=]{20,}+ )++      # or as far as it goes.
    )
"""
# An excerpt can keep lines of a key without the first. They are 64 characters long, or 70 from OpenSSH.
_LINE_OF_A_KEY = r"""
    (?: [\s"] | \\n ) (?P<secret> [A-Za-z0-9+/]{64} (?<![0-9a-fA-F]{64}) (?:[A-Za-z0-9+/]{6})? ) (?![\w+/=])
"""
_VALUE_WITH_A_DIGIT = r"(?=[\w+/=.-]{0,100}\d)"
_NAMED = rf"""
    (?: (?:api|access|secret|account|private|aws) [_ -]? key | secret | token | password
      | dockerconfigjson | dockercfg )
    (?: \\?["'] )? [ ]{{0,3}} (?: := | [:=]>? | (?<=_key)[ ] ) [ |]{{0,3}} (?: \\?["'] )?
    {_VALUE_WITH_A_DIGIT} (?= [\w+/=-]{{0,100}} [a-z0-9+/]{{16}} ) (?P<secret> [\w+/=-]{{20,}}+ ) (?![(.]\w)
"""
_BESIDE_A_VENDOR = rf"""
    (?: adobe | alibaba | asana | atlassian | beamer | bitbucket | contentful | discord | dropbox | facebook | fastly
      | finicity | heroku | hubspot | intercom | ionic | linear | linkedin | lob | mailchimp | mailgun | messagebird
      | newrelic | twitch | twitter )
    [\w .,-]{{0,25}} [:=<>|]{{1,3}} [^"'\n]{{0,5}} ["'] {_VALUE_WITH_A_DIGIT} (?P<secret> [\w=.-]{{14,}}+ ) \\?["']
"""
_SERVICE_ACCOUNT = r""" "type":\ "(?P<secret>service_account)" """  # No secret, but the gateway blocks it.

_RULES = (_PRIVATE_KEY, _PREFIXED, _MODEL_KEY, _LINE_OF_A_KEY, _SERVICE_ACCOUNT)
_RULES_IN_LOWER_CASE = (_NAMED, _BESIDE_A_VENDOR)  # Five times as fast as with re.IGNORECASE.


async def masked_result(text: str, settings: Settings, callers_key: str) -> str:
    if len(text) <= _STRETCH:
        return masked(text, settings, callers_key)
    return await asyncio.to_thread(masked, text, settings, callers_key)


def masked(text: str, settings: Settings, callers_key: str = "") -> str:
    for secret in (callers_key, *settings.secrets):
        if len(secret) >= _SHORTEST_SECRET:
            text = text.replace(secret, MASK)
    return mask(text) if settings.mask_secrets else text


def mask(text: str) -> str:
    for rule in _RULES:
        text = _apply(rule, text, searched=text)
    for rule in _RULES_IN_LOWER_CASE:
        text = _apply(rule, text, searched=text.encode().lower().decode())  # str.lower can change the length.
    return text


def _apply(rule: str, text: str, searched: str) -> str:
    pattern = re.compile(rule, re.VERBOSE | re.ASCII)
    kept, start = [], 0
    for first in range(0, len(text), _STRETCH):
        end = first + _STRETCH
        for found in pattern.finditer(searched, max(first, start), end + _LONGEST_SECRET):
            if found.start() >= end:
                break
            kept.append(text[start : found.start("secret")])
            start = found.end("secret")
    return MASK.join([*kept, text[start:]])
