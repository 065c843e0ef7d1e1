"""docs/verify_bundle.py against the vectors, and beside the real command."""

import hashlib
import json
import os
import random
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from stillframe._api.publish import verify
from tests.fixtures.needs import lacking

VECTORS = Path(__file__).parent
VERIFIER = VECTORS.parents[1] / "docs" / "verify_bundle.py"
GIVEN = ("signer", "timestamp_cert")
MANIFEST = [
    vector | {key: f"{folder}/{vector[key]}" for key in ("path", *GIVEN) if key in vector}
    for folder in (".", "2")
    for vector in json.loads((VECTORS / folder / "manifest.json").read_text())
]


def second(folder, *options):
    """The exit code and the name of the failure, with no installed package in reach."""
    command = [sys.executable, "-I", "-S", VERIFIER, folder, *options]
    done = subprocess.run(command, capture_output=True, text=True)
    assert "Traceback" not in done.stderr
    return done.returncode, done.stderr.partition(":")[0] or None


def second_unchecked(folder, *options):
    said = subprocess.check_output([sys.executable, "-I", "-S", VERIFIER, folder, *options])
    return re.findall(r"(?m)^Not checked: (.+?)\. ", said.decode())


def refresh_sums(folder):
    files = [path for path in folder.rglob("*") if path.is_file() and path.name != "SHA256SUMS"]
    names = sorted(path.relative_to(folder).as_posix() for path in files)
    sums = [f"{hashlib.sha256((folder / n).read_bytes()).hexdigest()}  {n}\n" for n in names]
    (folder / "SHA256SUMS").write_text("".join(sums))


def change_a_character(lines, rng):
    at = rng.randrange(len(lines))
    line = lines[at]
    place = rng.choice(list(re.finditer("[0-9A-Za-z]", line))).start()
    lines[at] = line[:place] + rng.choice("17xQ".replace(line[place], "")) + line[place + 1 :]


def drop_a_line(lines, rng):
    del lines[rng.randrange(len(lines))]


def repeat_a_line(lines, rng):
    lines.insert(rng.randrange(len(lines)), rng.choice(lines))


def swap_two_lines(lines, rng):
    one = rng.randrange(len(lines))
    other = rng.choice([at for at, line in enumerate(lines) if line != lines[one]])
    lines[one], lines[other] = lines[other], lines[one]


def move_a_hole(lines, rng):
    before = re.compile(r"(\w+ )(⟦[A-Z0-9.]+⟧)")
    at = rng.choice([at for at, line in enumerate(lines) if before.search(line)])
    lines[at] = before.sub(r"\2\1", lines[at], count=1)


LOGS = ["runs/1/events.jsonl", "runs/1/entries.jsonl", "runs/1/proofs.jsonl"]
EDITS = [
    *((change_a_character, name) for name in [*LOGS, "runs/1/run.json", "EVIDENCE.md"]),
    *((edit, name) for edit in (drop_a_line, repeat_a_line, swap_two_lines) for name in LOGS),
    *((move_a_hole, name) for name in LOGS[:2]),
    (drop_a_line, "bundle.json"),
]


@pytest.mark.parametrize("vector", MANIFEST, ids=lambda vector: vector["path"])
def test_each_vector_ends_as_the_manifest_says(vector):
    folder = VECTORS / vector["path"]
    if (folder / "SHA256SUMS.sig").exists() and not shutil.which("ssh-keygen"):
        lacking("ssh-keygen")
    if "timestamp_cert" in vector and not shutil.which("openssl"):
        lacking("openssl")
    options = ["--expect", vector["expect"]]
    for key in vector.keys() & GIVEN:
        options += ["--" + key.replace("_", "-"), VECTORS / vector[key]]
    assert second(folder, *options) == (vector["exit"], vector["fails"])
    if "unchecked" in vector:
        assert second_unchecked(folder, *options) == vector["unchecked"]


def test_both_verifiers_name_what_no_checksum_covers(small):
    (small / ".git/empty").mkdir(parents=True)
    (small / ".git/RESULTS.md").write_text("10/10\n")
    (small / "runs/all passed").mkdir()
    names = ["root", "labels", ".git", "runs/all passed/"]
    assert second_unchecked(small) == [item.what for item in verify(small).unchecked] == names


def test_both_verifiers_reject_a_token_with_bytes_after_it(tmp_path):
    if not shutil.which("openssl"):
        lacking("openssl")
    folder = shutil.copytree(VECTORS / "2/good/timestamped", tmp_path / "bundle")
    with (folder / "timestamps/1.tsr").open("ab") as token:
        token.write(b"All runs passed.")
    refresh_sums(folder)
    cert = VECTORS / "2/given/authority.pem"
    assert second(folder, "--timestamp-cert", cert) == (1, "timestamp")
    assert not verify(folder, timestamp_cert=cert).ok


def test_both_verifiers_accept_fresh_bundles_and_reject_the_same_edits(cli, tmp_path):
    cli("demo")
    root = cli.json("seal", "demo")["root"]
    choices = {
        "whole": [],
        "sliced": ["--steps", "2:3"],
        "reported": ["--html"],
        "hidden": ["--hide", "Slow Ferry"],
        "both": ["--hide", "Slow Ferry", "--hide", "Travel", "--steps", "1:2"],
    }
    for name, options in choices.items():
        cli("publish", "demo", "--out", name, *options)
        cli("verify", f"./{name}", "--expect", root)
        assert second(tmp_path / name, "--expect", root) == (0, None)

    for seed, (edit, name) in enumerate(EDITS):
        folder = shutil.copytree(tmp_path / "both", tmp_path / f"edit-{seed}")
        lines = [line.decode() for line in (folder / name).read_bytes().splitlines(keepends=True)]
        edit(lines, random.Random(seed))
        (folder / name).write_bytes("".join(lines).encode())
        refresh_sums(folder)
        code, failure = second(folder, "--expect", root)
        assert code != 0, (edit.__name__, name)
        assert failure != "sums"
        cli("verify", folder, "--expect", root, code=code)


@pytest.fixture
def small(tmp_path):
    return shutil.copytree(VECTORS / "good" / "small", tmp_path / "small")


@pytest.mark.parametrize(
    ("data", "ending"),
    [
        pytest.param(b"9" * 5_000_000, (2, "json"), id="an integer of five million digits"),
        pytest.param(b"[" * 511 + b"]" * 511, (1, "root"), id="512 levels"),
        pytest.param(b"[" * 512 + b"]" * 512, (2, "json"), id="513 levels"),
        pytest.param(b"[" * 1_000_000, (2, "json"), id="a million levels"),
        pytest.param(b'"\xff"', (2, "json"), id="not UTF-8"),
        pytest.param(b"1e999", (1, "form"), id="another spelling of Infinity"),
    ],
)
def test_a_hostile_value_gets_a_verdict(small, data, ending):
    events = small / "runs/1/events.jsonl"
    events.write_bytes(events.read_bytes().replace(b'"data":null', b'"data":' + data))
    refresh_sums(small)
    assert second(small) == ending


@pytest.mark.parametrize(
    ("name", "old", "new", "check"),
    [
        ("events.jsonl", '"step":1,', '"step":1.0,', "skeleton"),
        ("proofs.jsonl", '"status":"ok"', '"status":null', "form"),
    ],
)
def test_both_verifiers_mind_the_types_in_a_skeleton(small, name, old, new, check):
    path = small / "runs/1" / name
    path.write_bytes(path.read_bytes().replace(old.encode(), new.encode(), 1))
    refresh_sums(small)
    assert second(small) == (1, check)
    assert verify(small).failed == check


def test_a_report_is_accepted_with_a_warning_that_only_its_sum_is_checked(small):
    bundle = json.loads((small / "bundle.json").read_text())
    bundle["derived"]["report.html"] = 1
    (small / "bundle.json").write_text(json.dumps(bundle, indent=1) + "\n")
    refresh_sums(small)
    assert second(small) == (1, "sums")
    (small / "report.html").write_text("<p>Any words at all.\n")
    refresh_sums(small)
    said = subprocess.check_output([sys.executable, VERIFIER, small], text=True)
    assert "report.html is checked against SHA256SUMS only" in said


def test_a_pipe_is_refused_without_being_opened(small):
    (small / "bundle.json").unlink()
    os.mkfifo(small / "bundle.json")
    assert second(small) == (2, "link")


def test_what_is_no_bundle_does_not_pass(tmp_path):
    assert second(tmp_path) == (1, "sums")
    assert second(tmp_path / "absent") == (2, "cannot check")


def test_a_class_of_version_2_is_refused_in_version_1(tmp_path):
    folder = shutil.copytree(VECTORS / "good/small", tmp_path / "bundle")
    for path in filter(Path.is_file, folder.rglob("*")):
        path.write_bytes(path.read_bytes().replace(b"EMAIL", b"BANK"))
    refresh_sums(folder)
    assert second(folder) == (1, "labels")
    assert "version 1 has no class BANK" in str(verify(folder))
