import json
import sys

import pytest

from stillframe import Note
from stillframe._core.evidence.base.errors import BadInput
from stillframe._core.evidence.datamodel.events import to_entry
from stillframe._core.redact.detect.person_names import DEFAULT_MODEL, NameRecognizer
from tests.fixtures.bundles import records
from tests.fixtures.needs import lacking


@pytest.mark.e2e
def test_a_real_model_finds_people_and_leaves_places_and_firms(stored, cli, tmp_path):
    text = (
        "Send the Travel guide to Margaret Okafor in Berlin.\n<td>Tomasz Wieczorek</td> at Siemens"
    )
    stored(to_entry(Note(text=text)), name="a")
    done = cli("publish", "a", "--out", "out", "--names", code=None)
    if "cannot be downloaded" in done.stderr:
        lacking(done.stderr)
    assert done.returncode == 0, done.stderr
    assert records(tmp_path / "out")[0]["text"] == (
        "Send the Travel guide to ⟦NAME1⟧ in Berlin.\n<td>⟦NAME2⟧</td> at Siemens"
    )


def test_a_model_of_another_kind_is_refused_with_one_that_works(tmp_path):
    (tmp_path / "config.json").write_text(json.dumps({"model_type": "deberta-v2"}))
    with pytest.raises(BadInput, match=f"type deberta-v2.*such as {DEFAULT_MODEL}"):
        NameRecognizer(str(tmp_path))


def test_the_extra_is_named_if_it_is_missing(monkeypatch):
    detect = "stillframe._core.redact.detect"
    monkeypatch.delattr(f"{detect}.bert", raising=False)
    monkeypatch.delitem(sys.modules, f"{detect}.bert", raising=False)
    monkeypatch.setitem(sys.modules, "safetensors", None)
    with pytest.raises(BadInput, match=r"`names` extra .* install .*safetensors"):
        NameRecognizer(DEFAULT_MODEL)
