"""`seal --timestamp` and `verify --timestamp-cert`, against `openssl ts`."""

import json
import shutil
import ssl
import tarfile
from datetime import UTC, datetime

import pytest

from stillframe import publish, pull, push, seal, verify
from stillframe._core.evidence.base.errors import BadInput
from tests.fixtures.bundles import chat, fresh_sums
from tests.fixtures.needs import ROOT


def test_a_bundle_proves_when_its_root_existed(cli, stored, authority):
    stored(*chat("hello"), name="run")
    assert cli.json("seal", "run")["timestamp"] is None
    sealed = cli.json("seal", "run", "--timestamp", authority.url)
    time, root = sealed["timestamp"], sealed["root"]
    assert abs(datetime.now(UTC) - datetime.fromisoformat(time)).days == 0
    cli("publish", "run", "--out", "public")

    assert time in cli("verify", "public", "--timestamp-cert", authority.certificate).stdout
    unchecked = cli("verify", "public").stdout
    assert "Not checked: timestamps/1.tsr" in unchecked
    assert time not in unchecked
    token = cli.folder / "public/timestamps/1.tsr"
    authority.openssl(f"ts -verify -digest {root} -in {token} -CAfile root.pem")
    [query] = authority.queries
    assert bytes.fromhex(root) in query
    assert len(query) < 80


def test_each_series_of_a_bundle_needs_a_timestamp_of_all_its_attempts(
    store, stored, authority, tmp_path
):
    def check(name, *runs, **options):
        publish(*runs, out=tmp_path / name, store=store, **options)
        return verify(tmp_path / name, timestamp_cert=authority.certificate)

    stored(*chat("one"), series="one")
    stored(*chat("two"), series="two")
    seal("one", timestamp=authority.url, store=store)
    assert "seal 2 of 2 has no timestamp" in check("half", "one", "two").problems[0].message
    seal("two", timestamp=authority.url, store=store)
    assert [it.seal for it in check("both", "one", "two").timestamps if it.time] == [1, 2]

    stored(*chat("more"), series="one")
    assert "covers only the first 1" in check("grown", "one").problems[0].message
    seal("one", timestamp=authority.url, store=store)
    assert [it.attempts for it in check("again", "one").timestamps if it.time] == [1, 2]


def test_publish_warns_when_a_series_has_outgrown_its_timestamp(cli, store, stored, authority):
    stored(*chat("one"), series="s")
    seal("s", timestamp=authority.url, store=store)
    stored(*chat("two"), series="s")
    assert "cover only 1 of 2 attempts" in cli("publish", "s", "--out", "out").stderr


def test_a_run_that_the_first_release_sealed_keeps_its_root(authority, tmp_path):
    with tarfile.open(ROOT / "tests/formats/1/store.tar.gz") as archive:
        archive.extractall(tmp_path / "old", filter="tar")
    [store] = [path.parent for path in (tmp_path / "old").rglob("format")]
    released = ROOT / "tests/formats/1/bundle"
    series = json.loads((released / "runs/1/run.json").read_text())["header"]["series"]
    seal(series, timestamp=authority.url, store=store)
    publish(series, out=tmp_path / "public", store=store)
    root = verify(released).root
    assert verify(tmp_path / "public", expect=root, timestamp_cert=authority.certificate).ok


def test_push_and_pull_carry_the_tokens_of_the_runs_that_they_copy(
    store, stored, authority, tmp_path
):
    stored(*chat("private"), name="private")
    runs = [stored(*chat(text), series="s") for text in ("one", "two")]
    remote = f"memory://{tmp_path.name}"
    push("s/1", to=remote, store=store)
    for name in "s", "private":
        seal(name, timestamp=authority.url, store=store)
    store.remove(runs[1])
    push("s", to=remote, store=store)
    pull(remote, store=tmp_path / "other")
    assert len(list(tmp_path.glob("other/timestamps/*"))) == 1
    publish("s", out=tmp_path / "public", store=tmp_path / "other")
    assert verify(tmp_path / "public", timestamp_cert=authority.certificate).ok


@pytest.mark.parametrize(
    ("fault", "message"),
    [
        (lambda it: it.accept("sha512"), "it refused, with 'Message digest algorithm"),
        (lambda it: setattr(it, "answer", lambda _: (503, b"")), "HTTP 503"),
        (lambda it: setattr(it, "answer", lambda _: (200, b"<html>")), "not an RFC 3161 reply"),
        (lambda it: setattr(it, "answer", lambda _: (200, it.stamp("00" * 32))), "another root"),
    ],
)
def test_an_authoritys_fault_is_named_and_the_seal_is_kept(
    store, stored, authority, fault, message
):
    stored(*chat("hello"), name="run")
    fault(authority)
    with pytest.raises(BadInput, match=message) as error:
        seal("run", timestamp=authority.url, store=store)
    assert seal("run", store=store).root in str(error.value)
    assert not list(store.path.glob("timestamps/*"))


def test_an_old_answer_is_not_taken_for_a_new_one(store, stored, authority):
    stored(*chat("hello"), name="run")
    old = authority.stamp(seal("run", store=store).root)
    authority.answer = lambda _: (200, old)
    with pytest.raises(BadInput, match="answers another request"):
        seal("run", timestamp=authority.url, store=store)


def test_a_damaged_token_in_the_store_is_found(store, stored, authority):
    stored(*chat("hello"), name="run")
    seal("run", timestamp=authority.url, store=store)
    [token] = store.path.glob("timestamps/*")
    token.write_bytes(token.read_bytes()[:-1])
    assert token.name in verify(store=store).problems[0].message


def test_no_changed_byte_of_a_token_gives_another_time(tmp_path):
    vectors = ROOT / "tests/vectors/2"
    folder = shutil.copytree(vectors / "good/timestamped", tmp_path / "bundle")
    certificate = vectors / "given/authority.pem"
    [genuine] = verify(folder, timestamp_cert=certificate).timestamps
    token = (folder / genuine.file).read_bytes()
    for at in range(0, len(token), 13):
        (folder / genuine.file).write_bytes(token[:at] + bytes([token[at] ^ 1]) + token[at + 1 :])
        fresh_sums(folder)
        assert verify(folder, timestamp_cert=certificate).timestamps in ([], [genuine])


def test_a_certificate_is_read_as_pem_or_der_and_nothing_else(tmp_path):
    vectors = ROOT / "tests/vectors/2"
    pem = (vectors / "given/authority.pem").read_text()
    for content in ssl.PEM_cert_to_DER_cert(pem), pem.replace("\n", "\r\n").encode("utf-16"):
        (tmp_path / "root").write_bytes(content)
        assert verify(vectors / "good/timestamped", timestamp_cert=tmp_path / "root").ok
    (tmp_path / "root").write_text("")
    with pytest.raises(BadInput, match="holds no certificate"):
        verify(vectors / "good/timestamped", timestamp_cert=tmp_path / "root")
