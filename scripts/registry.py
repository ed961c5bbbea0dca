"""Write the entries for Docker's MCP registry and the official MCP registry. Run `make registry REPO=<url>`."""

import re
import shutil
import subprocess
import sys
from pathlib import Path
from string import Template

import yaml

from connector import __version__

ROOT = Path(__file__).parent.parent
ICON = "docs/icon.png"
_REPOSITORY = re.compile(r"(?:https://github\.com/|git@github\.com:)([\w-]+/[\w.-]+?)(?:\.git)?/?", re.ASCII)


def _git(root: Path, *arguments: str) -> str:
    try:
        return subprocess.check_output(["git", *arguments], cwd=root, text=True, stderr=subprocess.DEVNULL).rstrip()
    except (OSError, subprocess.CalledProcessError):
        sys.exit("Cannot read the commit to pin. Install git, and run this in a clone of the repository.")


def write(url: str, root: Path) -> Path:
    """Write `dist/server.json` and the folder for Docker's registry. Return that folder."""
    match = _REPOSITORY.fullmatch(url.strip())
    if not match:  # The message does not repeat the URL, which may contain a token.
        sys.exit("The registry needs a GitHub repository: make registry REPO=https://github.com/<owner>/<name>")
    commit = _git(root, "rev-parse", "HEAD")
    if changes := _git(root, "status", "--porcelain"):
        sys.exit(f"The registry builds a commit, which would lack these changes. Commit them first.\n{changes}")
    repository = match[1]
    icon = f"https://raw.githubusercontent.com/{repository}/{commit}/{ICON}"

    # Edit the YAML as text, because the registry requires prettier's formatting and a YAML dump would lose it.
    entry = re.sub(r"(?m)^#.*\n", "", (root / "server.yaml").read_text("utf-8"))
    entry = entry.replace('project: ""', f"project: https://github.com/{repository}")
    entry = entry.replace('icon: ""', f"icon: {icon}")
    entry = entry.replace('commit: ""', f'commit: "{commit}"')
    name: str = yaml.safe_load(entry)["name"]
    folder = root / "dist" / "servers" / name
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "server.yaml").write_text(entry, "utf-8", newline="\n")
    shutil.copyfile(root / "tools.json", folder / "tools.json")

    # Unlike substitute, safe_substitute leaves the `$schema` key unchanged.
    official = Template((root / "server.json").read_text("utf-8")).safe_substitute(
        repository=repository, version=__version__, icon=icon, image=f"ghcr.io/{repository.lower()}"
    )
    (root / "dist" / "server.json").write_text(official, "utf-8", newline="\n")
    return folder


if __name__ == "__main__":
    written = write(" ".join(sys.argv[1:]), ROOT).relative_to(ROOT)
    print(f"Wrote {written} and dist/server.json. docs/contributing.md says how to submit them.")
