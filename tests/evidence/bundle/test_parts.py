"""Bundles of runs whose prompts repeat one another."""

import json
import re
import shutil
import subprocess

import pytest

from stillframe import publish, seal, verify
from stillframe._api.publish import Policy
from stillframe._core.evidence.base.errors import BadInput
from stillframe._core.evidence.bundle.run import open_bundle_runs
from stillframe._core.evidence.datamodel.entries import Request
from stillframe._core.evidence.datamodel.events import Prompt
from stillframe._core.evidence.seal.run_seal import RunSeal
from stillframe._core.redact.redaction import Redaction
from tests.fixtures.bundles import all_text, call, edit, fresh_derived, records
from tests.fixtures.long_runs import long_chat, odd_bodies, page, picture
from tests.fixtures.needs import ROOT, lacking
from tests.vectors.test_second_verifier import second


def with_secrets(step):
    return f"{page(step)} Write to ann@shop.test, key sk-{'aB3x' * 8} ⟦=1⟧ ⟦ID1⟧"


def prompts(run):
    return [event for event in run.events() if isinstance(event, Prompt)]


def test_each_text_is_written_once_and_reads_as_it_was_recorded(published, store):
    folder = published(*long_chat(5), off=("BINARY",))
    assert all(all_text(folder).count(f"Page {step} ") == 1 for step in range(1, 6))
    [run], [recorded] = open_bundle_runs(folder), store.runs()
    assert [it.messages for it in prompts(run)] == [it.messages for it in prompts(recorded)]
    bodies = [
        [json.loads(it.body or "0") for it in each.entries_of(Request)] for each in (run, recorded)
    ]
    assert bodies[0] == bodies[1]
    assert second(folder) == (0, None)


def test_the_seal_holds_no_second_copy(stored, store):
    run = stored(*long_chat(20))
    before = sum(path.stat().st_size for path in store.path.rglob("*") if path.is_file())
    seal(run)
    assert (run.folder / "seal").stat().st_size < before / 10


@pytest.mark.parametrize(
    "policy",
    [{}, {"fields": ("name",)}, {"fields": ("tools",)}, {"steps": "3:4"}, {"hide": ("Tool 3",)}],
    ids=str,
)
def test_a_part_is_redacted_as_it_would_be_in_its_place(published, store, policy):
    folder = published(*long_chat(5, with_secrets, name="Ann Lee"), **policy)
    text = all_text(folder)
    assert "ann@shop" not in text and "aB3x" not in text and picture(3)[40:80] not in text
    assert second(folder) == (0, None)
    [run], [recorded] = open_bundle_runs(folder), store.runs()
    redaction = Redaction([RunSeal(recorded)], Policy(**policy))
    in_place = redaction.preview(recorded.header.id, 4)
    assert [event for event in run.events() if event.step == 4] == in_place
    emails = sum(repr(event).count("⟦EMAIL1⟧") for event in run.events())
    assert run.manifest.hidden["EMAIL1"] == 2 * emails  # As many again are in the traffic.


@pytest.mark.parametrize("seed", range(4))
def test_odd_requests_publish_and_verify(published, seed):
    folder = published(
        *(it for body in odd_bodies(seed) for it in call("/x", body)), hide=("ferry",)
    )
    assert "ferry" not in all_text(folder) and records(folder, "parts")
    assert second(folder) == (0, None)


def test_the_format_pages_jq_puts_the_parts_back(published):
    if not shutil.which("jq"):
        lacking("jq")
    folder = published(*long_chat(3))
    [command] = re.findall(r"(?s)\n(jq .*?)```", (ROOT / "docs/bundle-format.md").read_text())
    lines = subprocess.check_output(
        command.replace("public/", ""), shell=True, cwd=folder
    ).splitlines()
    *_, last = (event for event in map(json.loads, lines) if event["kind"] == "prompt")
    assert [turn["text"] for turn in last["messages"][::2]] == [page(1), page(2), page(3)]


def test_references_cannot_make_a_record_of_any_size(published, monkeypatch):
    folder = published(*long_chat(1))
    edit(
        folder / "runs/1/events.jsonl",
        '"elements":[]',
        '"elements":[{}]'.format(",".join(['"⟦=1⟧"'] * 99)),
    )
    fresh_derived(folder)
    monkeypatch.setenv("STILLFRAME_MAX_BODY", "1")
    with pytest.raises(BadInput, match="--max-body"):
        list(open_bundle_runs(folder)[0].events())
    with pytest.raises(BadInput, match="--max-body"):
        verify(folder)


def test_a_series_of_the_first_release_can_grow(stored, store, tmp_path):
    archive = ROOT / "tests/formats/1/store.tar.gz"
    subprocess.run(["tar", "-xzpf", archive, "-C", store.path.parent], check=True)
    root = seal("shop", store=store.path).root
    stored(*long_chat(3), series="shop")
    old = publish("shop/1", policy=Policy(root=root), out=tmp_path / "old", store=store.path)
    grown = publish("shop", out=tmp_path / "grown", store=store.path)
    manifests = [open_bundle_runs(it.folder)[0].manifest for it in (old, grown)]
    assert (old.root, manifests[0].version) == (root, 1)
    assert [attempt.tree for attempt in manifests[1].published] == [1, 1, 1, 2]
    assert second(old.folder) == second(grown.folder) == (0, None)
