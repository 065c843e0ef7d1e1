import json
from base64 import b64encode

import pytest

from stillframe._core.redact.leak_scan import find_leaks

SECRET = "ann@shop.test"


def leaks(folder, lines, value=SECRET):
    (folder / "parts.jsonl").write_text("".join(json.dumps(line) + "\n" for line in lines))
    return find_leaks(folder, {value: False}, ())


@pytest.mark.parametrize(
    "part", [SECRET, f"{'frames ' * 999}{SECRET}", ["a", [SECRET]], {"to": SECRET}]
)
def test_a_part_may_be_any_json_value(tmp_path, part):
    others = [None, True, 7, 1.5, "short", [], [0] * 2000, 10**2100]
    assert leaks(tmp_path, others) == {}
    assert leaks(tmp_path, [*others, part]) == {SECRET: "parts.jsonl"}


def test_a_reference_is_no_content(tmp_path):
    assert leaks(tmp_path, ["a ⟦=123456⟧ b", "123⟦=7⟧456"], "123456") == {}
    assert leaks(tmp_path, ["a page that says ⟦⟧=123456⟧"], "123456")


@pytest.mark.parametrize("extra", range(3))
def test_base64_of_any_length_is_decoded(tmp_path, extra):
    assert leaks(tmp_path, [b64encode(f"{SECRET}{'!' * extra}".encode()).decode()])
