"""The user's cache, for what is fetched on first use."""

import fcntl
import os
import tempfile
from collections.abc import Callable
from pathlib import Path


def cache_path(name: str) -> Path:
    """Where this file or folder is kept, whether or not it is there yet."""
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "stillframe" / name


def create_once(path: Path, write: Callable[[Path], None]) -> Path:
    """Create `path` with `write`, if it is absent. Other processes never see it half written."""
    if path.exists():
        return path
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.with_suffix(".lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not path.exists():
            with tempfile.TemporaryDirectory(".partial", dir=path.parent) as folder:
                partial = Path(folder, path.name)
                write(partial)
                partial.replace(path)
    return path
