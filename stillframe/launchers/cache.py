"""The user's cache, for what is fetched on first use."""

import fcntl
import os
import tempfile
from collections.abc import Callable
from pathlib import Path


def cached(name: str) -> Path:
    """Where this file or folder is kept, whether or not it is there yet."""
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "stillframe" / name


def make_once(path: Path, make: Callable[[Path], None]) -> Path:
    """Have `make` write what belongs at `path`, if it is absent. Nobody sees it half made."""
    if path.exists():
        return path
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.with_suffix(".lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not path.exists():
            with tempfile.TemporaryDirectory(".partial", dir=path.parent) as folder:
                partial = Path(folder, path.name)
                make(partial)
                partial.replace(path)
    return path
