import json
import re
from pathlib import Path

import pytest

from stillframe._api.publish import verify
from stillframe._core.evidence.bundle.untrusted import UnreadableBundle
from stillframe._core.evidence.seal.holes import HOLE_CLASSES, SPACED_TOKEN, TOKEN
from tests.fixtures.needs import ROOT
from tests.vectors.make import make
from tests.vectors.test_second_verifier import GIVEN, MANIFEST

VECTORS = ROOT / "tests" / "vectors"
PAGE = (ROOT / "docs" / "bundle-format.md").read_text("utf-8")


def listed(folder):
    return json.loads((folder / "manifest.json").read_text())


def result(folder, vector):
    given = {key: str(folder / vector[key]) for key in vector.keys() & GIVEN}
    try:
        verification = verify(folder / vector["path"], expect=vector["expect"], **given)
    except UnreadableBundle as error:
        return error.exit_code, error.check
    if "unchecked" in vector:
        assert [item.what for item in verification.unchecked] == vector["unchecked"]
    return int(not verification.ok), verification.failed


@pytest.mark.parametrize("vector", MANIFEST, ids=lambda vector: vector["path"])
def test_a_committed_vector_gets_its_result(vector):
    assert result(VECTORS, vector) == (vector["exit"], vector["fails"])


def test_vectors_made_today_get_their_results(tmp_path):
    make(tmp_path)
    vectors = listed(tmp_path)
    assert [result(tmp_path, v) for v in vectors] == [(v["exit"], v["fails"]) for v in vectors]


def test_each_way_to_fail_on_the_format_page_has_a_vector():
    named = set(re.findall(r"(?m)^\| \d+ \|.*`(\w+)` \|$", PAGE))
    assert named | {"json", None} == {vector["fails"] for vector in listed(VECTORS / "2")}


def test_the_format_page_has_the_products_own_tables_and_texts():
    recipes = [path.read_text("utf-8") for path in Path(ROOT, "evidence/bundle/recipes").iterdir()]
    assert len(recipes) >= 2
    texts = [TOKEN.pattern, SPACED_TOKEN.pattern, *recipes, *HOLE_CLASSES]
    assert not [text for text in texts if text not in PAGE]
