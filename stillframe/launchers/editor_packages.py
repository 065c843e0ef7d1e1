"""Keeps ProseMirror and React in the user's cache, for the practice blog."""

import subprocess
from hashlib import sha256
from pathlib import Path

from stillframe.agent.errors import AgentError
from stillframe.launchers.cache import cache_path, create_once
from stillframe.launchers.requirements import NPM

# Each package's version, and its one file that a browser needs.
_PACKAGES = {
    "orderedmap": ("2.1.1", "dist/index.js"),
    "prosemirror-commands": ("1.7.2", "dist/index.js"),
    "prosemirror-keymap": ("1.2.3", "dist/index.js"),
    "prosemirror-model": ("1.25.13", "dist/index.js"),
    "prosemirror-state": ("1.4.4", "dist/index.js"),
    "prosemirror-transform": ("1.13.0", "dist/index.js"),
    "prosemirror-view": ("1.44.4", "dist/index.js"),
    "react": ("18.3.1", "umd/react.production.min.js"),
    "react-dom": ("18.3.1", "umd/react-dom.production.min.js"),
    "w3c-keyname": ("2.2.8", "index.js"),
}
_PINNED = [f"{name}@{version}" for name, (version, _) in _PACKAGES.items()]


def load_editor_packages() -> dict[str, str]:
    """Each package's script, by its name. The first call fetches them with npm."""
    digest = sha256(" ".join(_PINNED).encode()).hexdigest()[:12]
    modules = create_once(cache_path(f"editor-{digest}"), _install) / "node_modules"
    return {
        name: (modules / name / file).read_text(encoding="utf-8")
        for name, (_, file) in _PACKAGES.items()
    }


def _install(folder: Path) -> None:
    command = [NPM.find(), "install", "--ignore-scripts", "--no-audit", "--prefix", str(folder)]
    folder.mkdir()
    result = subprocess.run([*command, *_PINNED], capture_output=True, text=True)
    if result.returncode:
        cause = result.stderr.strip().partition("\n")[0]
        raise AgentError(
            f"npm could not fetch ProseMirror and React: {cause}\nCheck the network, and try again."
        )
