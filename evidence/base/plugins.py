"""Finds dialects, importers, audit checks and secret rules, in our folders and by entry point.

Sealing and verifying call `built_in` only, so no installed package changes their results.
"""

import os
import pkgutil
from functools import cache
from importlib import import_module
from typing import TYPE_CHECKING, Any, TypeVar

from stillframe._core.evidence.base.errors import BadInput
from stillframe._core.evidence.base.log import logger

if TYPE_CHECKING:
    from importlib.metadata import EntryPoint

T = TypeVar("T")
VARIABLE = "STILLFRAME_PLUGINS"


def built_in(package: str, kind: type[T]) -> list[T]:
    """The instances of `kind` that the modules of a package define, in order of file name."""
    found: dict[int, T] = {}
    for each in pkgutil.iter_modules(import_module(package).__path__, f"{package}."):
        values = vars(import_module(each.name)).values()
        found |= {id(value): value for value in values if isinstance(value, kind)}
    return list(found.values())


def installed(group: str, kind: type[T]) -> tuple[T, ...]:
    """What installed packages offer under the entry point group `stillframe.GROUP`, by name."""
    return _load(group, kind) if is_offered(group) else ()  # type: ignore[arg-type]


def is_offered(group: str) -> bool:
    """Whether plug-ins are switched on, and a package has one in this group."""
    is_off = os.environ.get(VARIABLE, "").lower() in ("off", "0", "false", "no")
    return not is_off and bool(_entry_points(group))


@cache
def _entry_points(group: str) -> list["EntryPoint"]:
    from importlib.metadata import entry_points  # Slow to import, and many commands need none.

    return sorted(entry_points(group=f"stillframe.{group}"), key=lambda point: point.name)


@cache
def _load(group: str, kind: type) -> tuple[Any, ...]:
    plugins = []
    for point in _entry_points(group):
        package = point.dist.name if point.dist else point.module
        try:
            plugin = point.load()
            if not isinstance(plugin, kind):
                raise TypeError(f"{point.value} is no stillframe.plugins.{group}.{kind.__name__}")
        except Exception as error:
            logger.debug("The plug-in %s failed to load", point.value, exc_info=True)
            raise BadInput(
                f"The plug-in {point.name!r} of the package {package} cannot be loaded: "
                f"{type(error).__name__}: {error}. Uninstall {package}, or set {VARIABLE}=off."
            ) from error
        logger.debug("Loaded %s from %s, in %s", point.value, package, group)
        plugins.append(plugin)
    return tuple(plugins)
