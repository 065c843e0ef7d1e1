"""The derived files of a bundle, such as EVIDENCE.md, which are rendered from its other files.

`verify` renders them again and compares the bytes, for as long as any bundle exists. So the
output of a recipe never changes: add a recipe with the next version number.
"""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cached_property
from importlib import resources
from pathlib import Path
from typing import Any

from stillframe._core.evidence.bundle import report_v1, report_v2
from stillframe._core.evidence.bundle.manifest import (
    EVENTS_FILE,
    HEADER_FILE,
    Manifest,
    format_outcomes,
    run_folder,
)
from stillframe._core.evidence.bundle.untrusted import parse_json, read_lines
from stillframe._core.evidence.seal.holes import label_class
from stillframe._core.evidence.seal.tree import canonical_json

# Controls, bidirectional marks, lone surrogates, and what would break out of a Markdown cell.
_UNSAFE_IN_CELL = re.compile(
    "[\0-\x1f\x7f-\x9f\u061c\u200e\u200f\u2028-\u202e\u2066-\u2069\ud800-\udfff`|<]"
)
_MAX_CELL_LENGTH = 200
_PROVENANCE_COLUMNS = [
    "header.name",
    "header.series",
    "header.origin",
    "model",
    "seconds",
    "header.command",
    "provenance.platform",
    "provenance.cpu",
    "provenance.git_commit",
]


class RecipeInput:
    """What a recipe works from: the bundle's own files, and nothing private."""

    def __init__(self, folder: Path, manifest: Manifest) -> None:
        self.folder = folder
        self.manifest = manifest
        self._run_folders = [run_folder(folder, attempt) for attempt in manifest.published]

    @cached_property
    def headers(self) -> list[Any]:
        """The header record of each published run."""
        paths = [folder / HEADER_FILE for folder in self._run_folders]
        return [parse_json(next(read_lines(path), b""), path) for path in paths]

    @cached_property
    def totals(self) -> dict[str, object]:
        attempts, published = self.manifest.attempts, self.manifest.published
        event_files = [folder / EVENTS_FILE for folder in self._run_folders]
        return {
            "attempts": len(attempts),
            "attempts_outcomes": format_outcomes(attempts),
            "runs": len(published),
            "runs_outcomes": format_outcomes(published),
            "runs_passed": sum(attempt.outcome.passed is True for attempt in published),
            "runs_failed": sum(attempt.outcome.passed is False for attempt in published),
            "events": sum(1 for path in event_files for _ in read_lines(path)),
        }


def _render_evidence_v1(bundle: RecipeInput) -> str:
    manifest = bundle.manifest
    runs = list(zip(manifest.published, bundle.headers, strict=True))
    checks = [
        (attempt.run, _get_item(_get_path(header, "checks"), index), check.ok, check.by)
        for attempt, header in runs
        for index, check in enumerate(attempt.outcome.checks)
    ]
    labels_by_class = Counter(map(label_class, manifest.hidden))
    holes_by_class = Counter[str]()
    for label, hole_count in manifest.hidden.items():
        holes_by_class[label_class(label)] += hole_count
    hidden = [(name, labels_by_class[name], holes_by_class[name]) for name in labels_by_class]
    return _read_template("evidence.1.txt").format(
        root=manifest.root,
        steps=_format_bounds(*manifest.slice.steps),
        ms=_format_bounds(*manifest.slice.ms),
        kinds=", ".join(map(_format_cell, manifest.slice.kinds)) or "none",
        holes=holes_by_class.total(),
        results=_format_rows(_result_rows(manifest)),
        checks=_format_rows(checks),
        provenance=_format_rows(
            [attempt.run, *_provenance_row(header)] for attempt, header in runs
        ),
        hidden=_format_rows(sorted(hidden)),
        **bundle.totals,
    )


def _render_evidence_v2(bundle: RecipeInput) -> str:
    files = bundle.manifest.timestamp_files()
    rows = [(name, it.seal, it.attempts, it.root) for name, it in files.items()]
    return _render_evidence_v1(bundle) + _read_template("evidence.2.txt").format(
        timestamp_count=len(rows),
        timestamps=_format_rows(rows),
        pictures=len(bundle.manifest.pictures or ()),
        covered_pictures=bundle.manifest.covered_pictures,
    )


def _result_rows(manifest: Manifest) -> Iterator[Sequence[Any]]:
    for seal_number, seal in enumerate(manifest.seals, 1):
        for position, attempt in enumerate(seal, 1):
            if attempt is None:
                yield seal_number, position, None, None, "removed", None, None
            else:
                outcome = attempt.outcome
                cells = outcome.passed, outcome.ending, outcome.exit_code, outcome.steps
                yield seal_number, position, attempt.run, *cells


def _provenance_row(header: Any) -> list[Any]:
    if type(header.get("seconds")) is float:
        header = header | {"seconds": round(header["seconds"], 3)}
    return [_get_path(header, path) for path in _PROVENANCE_COLUMNS]


def _render_models_v1(bundle: RecipeInput) -> str:
    lines = set()
    for header in bundle.headers:
        services = _get_path(header, "provenance.services")
        if type(services) is not dict:
            continue
        for service in services.values():
            digest, path = _get_path(service, "model_sha256"), _get_path(service, "model_file")
            if type(digest) is str and re.fullmatch("[0-9a-f]{64}", digest):
                name = re.split("[^A-Za-z0-9._+-]", path)[-1] if type(path) is str else ""
                lines.add(f"{digest}  {name or 'model'}\n")
    return "".join(sorted(lines))


RECIPES: dict[tuple[str, int], Callable[[RecipeInput], str]] = {
    (".gitattributes", 1): lambda _: "* -text\n",
    ("EVIDENCE.md", 1): _render_evidence_v1,
    ("EVIDENCE.md", 2): _render_evidence_v2,
    ("MODELS.sha256", 1): _render_models_v1,
    ("claims.toml", 1): lambda bundle: _read_template("claims.1.txt").format(**bundle.totals),
    ("report.html", 1): lambda bundle: report_v1.render_report(bundle.folder, bundle.manifest),
}
"""How to render each file, by its name and the version of its recipe."""
REQUIRED_RECIPES = {".gitattributes": 1, "EVIDENCE.md": 1, "MODELS.sha256": 1, "claims.toml": 1}
"""The files that every bundle has, with their recipes in a bundle of version 1."""


def required_recipes(bundle_version: int) -> dict[str, int]:
    """The recipes of the files that a new bundle of this version gets."""
    return REQUIRED_RECIPES | {"EVIDENCE.md": bundle_version}


def is_known_recipe(name: str, version: int, bundle_version: int) -> bool:
    """A report's recipe has its bundle's version, so one of version 2 never states an audit."""
    return version == bundle_version if name == "report.html" else (name, version) in RECIPES


def render_derived_files(folder: Path, manifest: Manifest) -> dict[str, bytes]:
    """The content of each derived file that the manifest lists, but a report that is streamed."""
    bundle = RecipeInput(folder, manifest)
    listed = [recipe for recipe in manifest.derived.items() if recipe != report_v2.RECIPE]
    return {name: RECIPES[name, version](bundle).encode() for name, version in listed}


def _read_template(name: str) -> str:
    package = resources.files("stillframe._core.evidence.bundle")
    return (package / "recipes" / name).read_text("utf-8")


def _get_path(value: Any, dotted_path: str) -> Any:
    """A member of nested objects, or None. A hole can stand where any of them was."""
    for key in dotted_path.split("."):
        value = value.get(key) if type(value) is dict else None
    return value


def _get_item(items: Any, index: int) -> Any:
    return items[index] if type(items) is list and index < len(items) else None


def _format_bounds(low: int | None, high: int | None) -> str:
    if low is None:
        return "all" if high is None else f"up to {high}"
    return f"from {low}" if high is None else f"from {low} to {high}"


def _format_cell(value: Any) -> str:
    if value in (None, "", []):
        return "-"
    text = value if type(value) is str else canonical_json(value).decode()
    if len(text) > _MAX_CELL_LENGTH:
        text = text[:_MAX_CELL_LENGTH] + "…"
    return f"`{_UNSAFE_IN_CELL.sub('?', text)}`"


def _format_rows(rows: Iterable[Sequence[Any]]) -> str:
    return "".join(f"| {' | '.join(map(_format_cell, row))} |\n" for row in rows)
