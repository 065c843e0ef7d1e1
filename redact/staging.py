"""The private folder in which a bundle lies until it has passed the last scan."""

import os
import secrets
import shutil
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from pathlib import Path

from stillframe._core.evidence.store.files import Lock

_PREFIX = ".stillframe-draft-"


@contextmanager
def private_folder(near: Path) -> Iterator[Path]:
    """A new folder in `near`, locked while in use. One that nobody has locked is cleared away."""
    for found in list(near.glob(_PREFIX + "[0-9a-f]" * 16)):
        _clear_if_dead(found)
    with ExitStack() as held:
        while True:
            (folder := _new_name(near)).mkdir(0o700)
            held.callback(shutil.rmtree, folder, ignore_errors=True)
            with suppress(OSError):  # Where there are no locks, nothing is cleared either.
                held.enter_context(closing(Lock(folder)))
            if folder.exists():  # Until it was locked, another could take it for dead.
                break
        (folder / ".gitignore").write_text("*\n")
        yield folder


def _clear_if_dead(folder: Path) -> None:
    with suppress(OSError):
        if folder.is_dir() and not folder.is_symlink() and folder.stat().st_uid == os.geteuid():
            with closing(Lock(folder, wait=False)):
                # A lock may not reach another machine. Its writer must lose all, and never a part.
                shutil.rmtree(folder.rename(_new_name(folder.parent)))


def _new_name(near: Path) -> Path:
    return near / f"{_PREFIX}{secrets.token_hex(8)}"
