"""Our inner packages have common names, and a user's own `replay.py` can stand in their way."""

import sys
from importlib.machinery import ModuleSpec, PathFinder
from importlib.util import find_spec
from pathlib import Path

_HOME = Path(__file__).resolve().parent.parent
_INNER = ("evidence", "recorder", "redact", "replay")


class _OwnPackagesFirst:
    @staticmethod
    def find_spec(name: str, *_: object) -> ModuleSpec | None:
        return PathFinder.find_spec(name, [str(_HOME)]) if name in _INNER else None


def unshadow() -> None:
    """In the command's own process the names can simply be ours."""
    sys.meta_path.insert(0, _OwnPackagesFirst())


def refuse_if_shadowed() -> None:
    """In a user's process they may need their own module, so say which file is in the way."""
    for name in _INNER:
        spec = find_spec(name)
        if spec is None or (spec.origin and Path(spec.origin).resolve().parents[1:2] == (_HOME,)):
            continue
        place = spec.origin or next(iter(spec.submodule_search_locations or ()), name)
        raise ImportError(
            f"{place} hides stillframe's own package {name!r}. Rename it, or use the "
            "`stillframe` command, which works from any folder."
        )
