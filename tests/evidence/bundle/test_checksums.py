import os
from hashlib import sha256

import pytest

from stillframe._core.evidence.bundle.checksums import check_folder

SUM = sha256(b"one\n").hexdigest()


def states(folder, sums):
    (folder / "a b.log").write_bytes(b"one\n")
    (folder / "SHA256SUMS").write_bytes(sums if isinstance(sums, bytes) else sums.encode())
    return {result.name: result.state for result in check_folder(folder)}


@pytest.mark.parametrize(
    "sums",
    [
        f"{SUM}  a b.log",
        f"{SUM} *a b.log\r\n\r\n",
        f"\ufeff# by hand\n{SUM.upper()}  ./a b.log\n",
        f"SHA256 (a b.log) = {SUM}\n",
        f"SHA2-256(a b.log)= {SUM}\n",
        f"{SUM}  .\\a b.log\r\n".encode("utf-16"),
    ],
)
def test_every_form_of_list_reads_alike(tmp_path, sums):
    assert states(tmp_path, sums) == {"a b.log": "ok"}


@pytest.mark.parametrize("names", [[b"caf\xc3\xa9"], [b"caf\xe9"], [b"\xe9t\xe9", b"caf\xc3\xa9"]])
def test_a_name_matches_its_file_byte_for_byte(tmp_path, names):
    for name in names:
        (tmp_path / os.fsdecode(name)).write_bytes(b"one\n")
    sums = b"".join(b"%b  %b\n" % (SUM.encode(), name) for name in [*names, b"a b.log"])
    assert list(states(tmp_path, sums).values()) == ["ok"] * (len(names) + 1)


def test_changed_missing_unlisted_and_malformed_are_told_apart(tmp_path):
    (tmp_path / "changed").write_text("two\n")
    assert states(tmp_path, f"{SUM}  changed\n{SUM}  gone\n{SUM[1:]}  short\n") == {
        "changed": "changed",
        "gone": "missing",
        "a b.log": "unlisted",
        "SHA256SUMS": "malformed",
    }


def test_nothing_outside_the_folder_is_read(tmp_path):
    (tmp_path / "secret").write_bytes(b"one\n")
    (folder := tmp_path / "in").mkdir()
    (folder / "link").symlink_to("../secret")
    names = ["../secret", str(tmp_path / "secret"), "link", "..\\secret"]
    found = states(folder, "".join(f"{SUM}  {name}\n" for name in names))
    assert set(found.values()) == {"outside", "unlisted"}


def test_verify_checks_any_folder_and_names_crlf_as_the_cause(cli, tmp_path):
    (folder := tmp_path / "logs").mkdir()
    states(folder, f"{SUM}  a b.log\n")
    (folder / "notes").touch()
    assert "notes: unlisted" in cli("verify", "logs").stdout
    (folder / "a b.log").write_bytes(b"one\r\n")
    assert "CRLF" in cli("verify", "logs/SHA256SUMS", code=1).stdout
    (folder / "SHA256SUMS").write_text("")
    assert "lists no file" in cli("verify", "logs", code=1).stdout


def test_a_real_published_list(cli, samples):
    files = cli.json("verify", samples / "e2llm", code=1)["files"]
    assert (files["ok"], len(files["missing"])) == (["two_runs.log"], 3)
