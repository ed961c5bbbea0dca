"""Preparing untrusted text for display."""

from connector.text import redact


def test_a_short_secret_is_masked_only_as_a_whole_word():
    assert redact("Bad pin k9+x, pin=ace: replace 1", "k9+x", "ace", "1") == "Bad pin ***, pin=***: replace 1"
