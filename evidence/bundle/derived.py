"""The files that follow from the rest of a bundle.

`verify` makes them again for ever, so a recipe never changes: add one with the next number.
"""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from functools import cached_property
from importlib.resources import files
from pathlib import Path
from typing import Any

from stillframe._core.evidence.bundle.manifest import EVENTS, HEADER, Manifest, outcomes
from stillframe._core.evidence.bundle.reading import lines, loaded
from stillframe._core.evidence.report.v1 import from_bundle as report_1
from stillframe._core.evidence.seal.holes import class_of
from stillframe._core.evidence.seal.tree import canonical_json

_UNSAFE = re.compile(
    "[\0-\x1f\x7f-\x9f\u061c\u200e\u200f\u2028-\u202e\u2066-\u2069\ud800-\udfff`|<]"
)
_PROVENANCE = [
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


class Contents:
    """What a recipe works from: the bundle's own files, and nothing private."""

    def __init__(self, folder: Path, manifest: Manifest) -> None:
        self.folder = folder
        self.manifest = manifest
        self._runs = [folder / "runs" / str(attempt.run) for attempt in manifest.published]

    @cached_property
    def headers(self) -> list[Any]:
        return [loaded(next(lines(run / HEADER), b""), run / HEADER) for run in self._runs]

    @cached_property
    def totals(self) -> dict[str, object]:
        attempts, published = self.manifest.attempts, self.manifest.published
        return {
            "attempts": len(attempts),
            "attempts_outcomes": outcomes(attempts),
            "runs": len(published),
            "runs_outcomes": outcomes(published),
            "runs_passed": sum(each.outcome.passed is True for each in published),
            "runs_failed": sum(each.outcome.passed is False for each in published),
            "events": sum(1 for run in self._runs for _ in lines(run / EVENTS)),
        }


def _evidence_1(contents: Contents) -> str:
    manifest = contents.manifest
    runs = list(zip(manifest.published, contents.headers, strict=True))
    results = [
        (number, place, each.run, o.passed, o.ending, o.exit_code, o.steps)
        if each and (o := each.outcome)
        else (number, place, None, None, "removed", None, None)
        for number, seal in enumerate(manifest.seals, 1)
        for place, each in enumerate(seal, 1)
    ]
    checks = [
        (each.run, _item(_member(header, "checks"), index), check.ok, check.by)
        for each, header in runs
        for index, check in enumerate(each.outcome.checks)
    ]
    labels, holes = Counter(map(class_of, manifest.hidden)), Counter[str]()
    for label, times in manifest.hidden.items():
        holes[class_of(label)] += times
    return _template("evidence.1.txt").format(
        root=manifest.root,
        steps=_span(*manifest.slice.steps),
        ms=_span(*manifest.slice.ms),
        kinds=", ".join(map(_cell, manifest.slice.kinds)) or "none",
        holes=holes.total(),
        results=_table(results),
        checks=_table(checks),
        provenance=_table([each.run, *_provenance(header)] for each, header in runs),
        hidden=_table((name, labels[name], holes[name]) for name in sorted(labels)),
        **contents.totals,
    )


def _provenance(header: Any) -> list[Any]:
    if type(header.get("seconds")) is float:
        header = header | {"seconds": round(header["seconds"], 3)}
    return [_member(header, path) for path in _PROVENANCE]


def _span(low: int | None, high: int | None) -> str:
    if low is None:
        return "all" if high is None else f"up to {high}"
    return f"from {low}" if high is None else f"from {low} to {high}"


def _models_1(contents: Contents) -> str:
    found = set()
    for header in contents.headers:
        services = _member(header, "provenance.services")
        for service in services.values() if type(services) is dict else ():
            digest, path = _member(service, "model_sha256"), _member(service, "model_file")
            if type(digest) is str and re.fullmatch("[0-9a-f]{64}", digest):
                name = re.split("[^A-Za-z0-9._+-]", path)[-1] if type(path) is str else ""
                found.add(f"{digest}  {name or 'model'}\n")
    return "".join(sorted(found))


RECIPES: dict[tuple[str, int], Callable[[Contents], str]] = {
    (".gitattributes", 1): lambda _: "* -text\n",
    ("EVIDENCE.md", 1): _evidence_1,
    ("MODELS.sha256", 1): _models_1,
    ("claims.toml", 1): lambda contents: _template("claims.1.txt").format(**contents.totals),
    ("report.html", 1): lambda contents: report_1.report(contents.folder, contents.manifest),
}
ALWAYS = {".gitattributes": 1, "EVIDENCE.md": 1, "MODELS.sha256": 1, "claims.toml": 1}
"""The files that every bundle has, with the recipes that new ones get."""


def derived_files(folder: Path, manifest: Manifest) -> dict[str, bytes]:
    contents = Contents(folder, manifest)
    return {recipe[0]: RECIPES[recipe](contents).encode() for recipe in manifest.derived.items()}


def _template(name: str) -> str:
    return (files("stillframe._core.evidence.bundle") / "recipes" / name).read_text("utf-8")


def _member(value: Any, path: str) -> Any:
    for key in path.split("."):
        value = value.get(key) if type(value) is dict else None
    return value


def _item(items: Any, index: int) -> Any:
    return items[index] if type(items) is list and index < len(items) else None


def _cell(value: Any) -> str:
    if value in (None, "", []):
        return "-"
    text = value if type(value) is str else canonical_json(value).decode()
    return f"`{_UNSAFE.sub('?', text[:200])}{'…' * (len(text) > 200)}`"


def _table(rows: Iterable[Sequence[Any]]) -> str:
    return "".join(f"| {' | '.join(map(_cell, row))} |\n" for row in rows)
