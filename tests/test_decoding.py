"""Decoding the bytes of a text file."""

import pytest

from connector.text import decode


@pytest.mark.parametrize(
    ("text", "encoding"), [("轴封每六千小时更换一次。", "gbk"), ("Die Dichtung für die Pumpe.", "cp1252")]
)
def test_a_file_in_a_legacy_encoding_is_read(text, encoding):
    assert decode(f"{text}\r\n".encode(encoding)) == f"{text}\n"


@pytest.mark.parametrize(
    "data", ["Öl für die Pumpe. ".encode() + b"caf\xe9 Ende", "Öl für ".encode() + b"caf\xe9\n", "轴封".encode("gbk")]
)
def test_a_guess_at_the_encoding_is_never_silent(data, caplog):
    decode(data, "notes.md")
    assert "“notes.md” is not valid UTF-8" in caplog.text


@pytest.mark.parametrize(
    "text",
    ["# coding: latin-1\nfür\n", "\x1b[0m colour\n", "x" * 300_000 + "ü", "±×÷ ©®™ Ã¼", "x ~{ab~} y", "a +AGEAYgBj- b"],
    ids=range(6),
)
def test_utf_8_is_never_taken_for_something_else(text):
    assert decode(text.encode()) == text
