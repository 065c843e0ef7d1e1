"""What the first release wrote, which every later one must open. Never make these files anew."""

import json
import shutil
import subprocess
import sys

import pytest

import stillframe
from tests.formats.make import HERE, catalogue, digest

PINNED = json.loads((HERE / "1/pinned.json").read_text())
ROOT = PINNED["roots"]["shop"]
PRICE = "Dear ann@mail.example, it is £23.40"


@pytest.fixture(autouse=True)
def copies(tmp_path, monkeypatch):
    shutil.copytree(HERE / "1", tmp_path, dirs_exist_ok=True)
    shutil.copy(HERE / "agent.py", tmp_path)
    subprocess.run(["tar", "-xzpf", "store.tar.gz"], cwd=tmp_path, check=True)
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("STILLFRAME_STORE", raising=False)


def assert_whole(store):
    assert {run.header.label: digest(run) for run in store.runs()} == PINNED["entries"]
    assert stillframe.verify().ok
    for name, root in PINNED["roots"].items():
        assert stillframe.verify(name, expect=root).ok and stillframe.seal(name).root == root


def test_the_store_holds_each_kind_of_file_and_is_whole(store):
    files = (path.read_bytes() for path in store.path.rglob("*") if path.is_file())
    kinds = {data.split()[1] for data in files if data.startswith(b"stillframe ")}
    assert kinds == {b"store", b"journal", b"head", b"blob", b"block", b"index", b"seal", b"series"}
    assert_whole(store)


def test_each_run_lists_as_it_did(cli):
    runs = cli.json("ls")["runs"]
    assert [(run["run"], run["origin"], run["ending"], run["passed"]) for run in runs] == [
        ("shop/1", "record", "exited", True),
        ("shop/2", "record", "exited", True),
        ("shop/3", "record", "exited", False),
        ("log/1", "import", "exited", True),
        ("log/2", "import", "exited", False),
        ("loose", "record", "exited", True),
        ("pulled", "pull", "exited", True),
        ("loose@other", "retest", "exited", None),
        ("unfinished", "record", "unfinished", None),
    ]


@pytest.mark.parametrize(
    ("name", "size"), [("shop/1", "packed"), ("loose",) * 2, ("run.frames", "small")]
)
def test_a_run_shows_what_was_said_and_replays(cli, name, size):
    events = cli.json("show", name)["events"]
    [page] = [event["elements"] for event in events if event["kind"] == "snapshot"]
    assert [element["name"] for element in page] == ["Travel", "Poetry"]
    assert [event["text"] for event in events if event["kind"] == "response"][1] == PRICE
    lines = cli("replay", name, "--", sys.executable, "agent.py", size).stdout.splitlines()
    assert (lines[0], lines[-1]) == (f"catalogue: {len(catalogue(size).encode())}", PRICE)


def test_the_import_the_retest_and_the_unfinished_run_are_read(cli):
    assert [group["name"] for group in cli.json("audit", "log", "--by", "task")["groups"]] == [
        "books",
        "stars",
    ]
    [retest] = stillframe.retests("loose")
    assert [(it.model, it.decisions, it.agreed) for it in retest.models] == [("other", 2, 1)]
    [run] = stillframe.find("unfinished")
    assert "Travel" in next(run.steps()).response.text


def test_the_store_can_be_packed_added_to_and_published_from(cli, store):
    cli("pack")
    assert_whole(store)
    cli("record", "--series", "shop", "--", sys.executable, "-c", "")
    stillframe.publish("shop", out="again", policy=stillframe.Policy(root=ROOT, steps="2:"))
    assert stillframe.verify("again", expect=ROOT).run_count == 3


def test_the_bundle_verifies_with_both_verifiers(cli):
    report = cli.json("verify", "bundle", "--expect", ROOT, "--signer", PINNED["signer"])
    assert (report["run_count"], report["attempts"]) == (2, 3)
    alone = sys.executable, "-I", HERE.parents[1] / "docs/verify_bundle.py"
    subprocess.run([*alone, "bundle", "--expect", ROOT], check=True)


def test_the_bundle_shows_its_slice_with_its_holes(cli):
    events = cli.json("show", "bundle/1")["events"]
    prompt, response = (event for event in events if event["kind"] in ("prompt", "response"))
    assert prompt["messages"][0]["text"] == "Tell ⟦EMAIL1⟧ the price of order ⟦SECRET1⟧."
    assert (response["step"], response["text"]) == (2, "Dear ⟦EMAIL1⟧, it is £23.40")
    audit = stillframe.audit("bundle")
    assert (audit.ok, audit.passed, audit.answers["numbers"]) == (True, 1, "holds")
    assert "£32.40" in (cli.folder / "bundle/report.html").read_text("utf-8")
