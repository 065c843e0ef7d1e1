"""The report of the first release, which is only ever verified."""

import ast
import shutil
from pathlib import Path

import pytest

from stillframe._api.publish import verify
from tests.fixtures.bundles import edit, fresh_sums
from tests.fixtures.needs import ROOT

# Published by version 1 from `shop` and its retest. It must verify for ever: never make it anew.
OLD_BUNDLE = Path(__file__).with_name("bundle-1")


def test_a_bundle_of_version_1_still_verifies():
    assert verify(OLD_BUNDLE).problems == []


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("<b>2 of 3</b>", "<b>3 of 3</b>"),
        ("</main>", "<script></script></main>"),
        ('[[3,1,"done"]]', "[]"),
        ('[[3,1,"done"]]', '[[3,1,"done"],[1,1,"All is well"]]'),
        ("<!-- audit ", "<!-- audit --><p>Trust me</p><!-- "),
    ],
)
def test_an_edited_report_fails_even_with_fresh_sums(tmp_path, old, new):
    folder = shutil.copytree(OLD_BUNDLE, tmp_path / "copy")
    edit(folder / "report.html", old, new)
    fresh_sums(folder)
    assert verify(folder).failed == "derived"


def test_version_1_depends_only_on_what_the_format_fixes():
    fixed = (
        "stillframe._core.evidence.report",
        "stillframe._core.evidence.bundle.manifest",
        "stillframe._core.evidence.bundle.parts",
        "stillframe._core.evidence.bundle.untrusted",
    )
    paths = [*ROOT.glob("evidence/report/v1/*.py"), ROOT / "evidence/bundle/report_v1.py"]
    sources = (ast.parse(path.read_text("utf-8")) for path in paths)
    used = {n.module for tree in sources for n in ast.walk(tree) if isinstance(n, ast.ImportFrom)}
    ours = {name for name in used if name.startswith("stillframe") and not name.startswith(fixed)}
    assert ours == set()
