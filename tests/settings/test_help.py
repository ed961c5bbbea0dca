"""Each command has its own --help."""

import re
import shlex

import pytest

from connector import flags, settings
from connector.errors import SettingsError

OPTIONS = {
    "search": {"--demo", "--dataset", "--document", "--page", "--page-size"},
    "sync": {"--dataset", "--name", "--link-base", "--dry-run", "--watch", "--force"},
    "eval": {"--demo", "--min", "--json", "--compare"},
    "doctor": {"--demo"},
}


def help_text(capsys, *argv):
    with pytest.raises(SystemExit) as stop:
        flags.parse(argv)
    assert stop.value.code == 0
    return capsys.readouterr().out


def listed_options(text):
    return set(re.findall(r"(?m)^  (--[\w-]+)", text))


@pytest.mark.parametrize("command", OPTIONS)
def test_a_commands_help_lists_only_its_options_and_has_a_valid_example(capsys, command):
    text = help_text(capsys, command, "--help")
    assert text.startswith(f"usage: ragflow-mcp {command} ")
    assert listed_options(text) == OPTIONS[command]
    assert help_text(capsys, "-h", command) == help_text(capsys, "--demo", command, "-h") == text
    (example,) = re.findall(r"(?m)^  ragflow-mcp (.*)", text)
    assert flags.parse(shlex.split(example)).command == command


def test_the_main_help_lists_the_commands_and_the_settings(capsys):
    text = help_text(capsys, "--help")
    assert re.findall(r"(?m)^  ([a-z]+) ", text) == list(OPTIONS)
    assert listed_options(text) == {"--version", "--demo", *map(flags.flag, settings.VARIABLES)}


def test_an_error_points_to_the_commands_help():
    with pytest.raises(SettingsError, match="See ragflow-mcp sync --help"):
        flags.parse(["sync"])
