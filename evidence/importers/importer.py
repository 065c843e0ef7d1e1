"""The `Importer` type, and the lookup of built-in and installed importers."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import KW_ONLY, dataclass, replace
from functools import cache
from operator import attrgetter

from stillframe._core.evidence.base import plugins
from stillframe._core.evidence.base.errors import BadInput, StillframeError
from stillframe._core.evidence.base.log import logger
from stillframe._core.evidence.importers.input_file import InputFile
from stillframe._core.evidence.importers.mapped.shapes import SHAPE_NAMES
from stillframe._core.evidence.importers.run_builder import RunCollector

_ADVICE = f"Mend or uninstall it, or set {plugins.VARIABLE}=off."


@dataclass(frozen=True)
class Importer:
    """A file format that `import`, `audit` and `view` can read."""

    name: str
    """As it completes the sentence "this file is …", such as "HAR" or "a Playwright trace"."""
    recognises: Callable[[InputFile], bool]
    """Whether a file has this format, judged by its content."""
    read: Callable[[InputFile, RunCollector], None]
    """Adds each run of the file to the collector."""
    _: KW_ONLY
    order: int = 100
    """The lowest is tried first. All built-in importers are tried before any plug-in."""

    def __post_init__(self) -> None:
        if not (self.name and isinstance(self.name, str) and isinstance(self.order, int)):
            raise TypeError("an Importer's name must be a text, and its order a whole number")


def all_importers() -> Iterator[Importer]:
    """The importers in the order in which to try them. Plug-ins load only when they are reached."""
    yield from _built_in()
    taken = {name.casefold() for name in SHAPE_NAMES}
    taken |= {importer.name.casefold() for importer in _built_in()}
    for plugin in sorted(plugins.installed("importers", Importer), key=attrgetter("order")):
        if plugin.name.casefold() in taken:
            raise BadInput(f"{_describe(plugin)} has the name of another format. {_ADVICE}")
        taken.add(plugin.name.casefold())
        yield _with_error_checks(plugin)


@cache
def _built_in() -> list[Importer]:
    return sorted(plugins.built_in(f"{__package__}.formats", Importer), key=attrgetter("order"))


def _with_error_checks(plugin: Importer) -> Importer:
    """A copy whose failures are blamed on the plug-in, and not on the file or on stillframe."""

    def recognises(file: InputFile) -> bool:
        with _blame(plugin, file):
            answer = plugin.recognises(file)
            if not isinstance(answer, bool):
                raise TypeError(f"`recognises` returned {type(answer).__name__}, not bool")
        return answer

    def read(file: InputFile, runs: RunCollector) -> None:
        with _blame(plugin, file):
            result = plugin.read(file, runs)  # type: ignore[func-returns-value]
            if result is not None:
                raise TypeError(f"`read` returned {type(result).__name__}. It must call runs.add")

    return replace(plugin, recognises=recognises, read=read)


@contextmanager
def _blame(plugin: Importer, file: InputFile) -> Iterator[None]:
    try:
        yield
    except StillframeError:
        raise
    except Exception as error:
        logger.debug("The importer %r failed on %s", plugin.name, file.path, exc_info=True)
        problem = f"{type(error).__name__}: {error}"
        raise BadInput(
            f"{_describe(plugin)} failed on {file.path}: {problem}. {_ADVICE}"
        ) from error


def _describe(plugin: Importer) -> str:
    module = getattr(plugin.read, "__module__", None) or "a plug-in"
    return f"The importer {plugin.name!r} of {module}"
