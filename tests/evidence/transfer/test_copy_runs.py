import functools
import json
import shutil
import sys
import threading
from hashlib import sha256
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import fsspec
import pytest

from stillframe._api.publish import publish, seal, verify
from stillframe._api.transfer import pull, push
from stillframe._core.evidence.base.errors import BadInput
from stillframe._core.evidence.datamodel.entries import Exit
from stillframe._core.evidence.run import Header
from stillframe._core.evidence.store import Store
from stillframe._core.evidence.store.blobs import loose_blob_name
from stillframe._core.evidence.transfer.url import open_url
from tests.fixtures.bundles import chat


def put(store, text="page", **header):
    with store.begin(Header(**header)) as writer:
        writer.append(*chat(f"{text} " * 2000))
        return writer.finish(Exit(code=0))


def labels(store):
    return {run.header.label: run.header.id for run in Store(store.path).runs()}


def root(store, name):
    return seal(name, store=store.path).root


@pytest.fixture
def other(tmp_path):
    return Store(tmp_path / "other")


@pytest.fixture(params=["folder", "memory", "s3"])
def between(request, tmp_path):
    """A store to push to and pull from."""
    if request.param == "s3":
        return request.getfixturevalue("bucket")
    return f"memory://{tmp_path}" if request.param == "memory" else str(tmp_path / "between")


def test_runs_keep_their_ids_places_and_roots(store, other, between, tmp_path):
    runs = [put(store, f"page{n}", series="s") for n in range(3)]
    put(store, name="lone")
    roots = root(store, "s"), root(store, "lone")
    store.remove(runs[1])
    store.pack()
    assert push("s", "lone", to=between, store=store.path).runs == ["s/1", "s/3", "lone"]
    assert pull(between, store=other.path).problems == []
    assert labels(other) == labels(store)
    assert list(other.find("s/3")[0].entries()) == list(runs[2].entries())
    assert (root(other, "s"), root(other, "lone")) == roots
    assert verify(store=other.path).ok
    assert verify(publish("s", out=tmp_path / "out", store=other.path).folder, expect=roots[0]).ok


def test_only_what_is_missing_moves(store, other, between):
    put(store, "same", series="s")
    assert push("s", to=between, store=store.path).bodies == 2  # A message, and its text.
    put(store, "same", series="s")
    put(store, "private", name="not pushed")
    again = push("s", to=between, store=store.path)
    assert (again.runs, again.present, again.bodies) == (["s/2"], 1, 0)
    assert pull(between, "s/1", store=other.path).bodies == 2
    other.pack()
    assert pull(between, store=other.path).bodies == 0
    assert pull(between, store=other.path).size == 0
    assert list(labels(other)) == ["s/1", "s/2"]


def test_a_seal_made_later_follows(store, other, between):
    put(store, name="a")
    push("a", to=between, store=store.path)
    pull(between, store=other.path)
    announced = root(store, "a")
    assert push("a", to=between, store=store.path).seals == 1
    assert pull(between, store=other.path).seals == 1
    assert root(other, "a") == announced


def test_a_seal_is_never_replaced(store, other):
    put(store, name="a")
    pull(store.path, store=other.path)
    root(store, "a")
    own = root(other, "a")
    assert "keeps its own root" in pull(store.path, store=other.path).notes[0]
    assert root(other, "a") == own


def test_one_run_of_a_series_has_the_root_of_the_whole(store, other):
    for _ in range(3):
        put(store, series="s")
    whole = root(store, "s")
    pull(store.path, "s/2", store=other.path)
    assert root(other, "s") == whole


def test_a_name_that_is_taken_loses_neither_run(store, other):
    mine = put(other, name="a"), put(other, series="s")
    theirs = put(store, name="a"), put(store, series="s")
    roots = root(store, "a"), root(store, "s")
    assert "a-2" in pull(store.path, store=other.path).notes[0]
    ids = [run.header.id for run in (*mine, *theirs)]
    assert labels(other) == dict(zip(["a", "s/1", "a-2", "s-2/1"], ids, strict=True))
    assert (root(other, "a-2"), root(other, "s-2")) == roots
    put(store, series="s")
    assert pull(store.path, store=other.path).runs == ["s-2/2"]
    assert verify(store=other.path).ok


def test_a_series_that_grew_in_both_stores_becomes_two(store, other):
    put(store, series="s")
    pull(store.path, store=other.path)
    put(store, series="s"), put(other, series="s")
    announced = root(store, "s")
    assert pull(store.path, store=other.path).runs == ["s-2/2"]
    assert root(other, "s-2") == announced
    put(store, series="s")
    assert pull(store.path, store=other.path).runs == ["s-2/3"]


def test_two_who_took_one_name_at_a_url_both_arrive(store, other, tmp_path):
    url, files = f"memory://{tmp_path}", fsspec.filesystem("memory")
    for each in store, other:
        put(each, name="a"), put(each, series="s")
        for path in filter(lambda path: path.is_file(), each.path.rglob("*")):
            files.pipe_file(f"{tmp_path}/{path.relative_to(each.path)}", path.read_bytes())
    assert pull(url, store=tmp_path / "third").runs == ["a", "s/1", "a-2", "s-2/1"]


def test_a_pulled_command_is_not_run_unasked(cli, other):
    command = [sys.executable, "-c", "open('ran', 'w')"]
    cli("record", "--store", other.path, "--name", "theirs", "--", *command)
    (cli.folder / "ran").unlink()
    assert "Pulled 1 run" in cli("pull", other.path).stdout
    assert "stillframe replay theirs -- " in cli("replay", "theirs", code=2).stderr
    [head] = cli.store.glob("runs/*/head")
    whole = head.read_bytes()
    head.write_bytes(b"")
    cli("replay", "theirs", code=None)
    assert not (cli.folder / "ran").exists()
    head.write_bytes(whole)
    cli("replay", "theirs", "--", *command)
    assert (cli.folder / "ran").exists()


ITS_TEXT = loose_blob_name(sha256(b"one " * 2000).digest())


@pytest.mark.parametrize("part", ["runs/*/journal", "runs/*/head", "runs/*/seal", ITS_TEXT])
def test_a_damaged_run_is_named_and_the_others_arrive(store, other, part):
    put(store, "one", name="hurt")
    root(store, "hurt")
    [path] = store.path.glob(part)
    path.write_bytes(path.read_bytes()[:-5])
    put(store, "two", name="whole")
    copied = pull(store.path, store=other.path)
    assert copied.runs == list(labels(other)) == ["whole"]
    assert str(path) in copied.problems[0].message


def test_a_run_that_is_not_the_one_its_folder_names_is_refused(store, other):
    first, second = put(store, name="a"), put(store, name="b")
    shutil.copytree(first.folder, second.folder, dirs_exist_ok=True)
    assert pull(store.path, store=other.path).runs == ["a"]


def test_a_link_in_the_other_store_is_not_followed(store, other, tmp_path):
    journal = put(store).folder / "journal"
    journal.symlink_to(journal.rename(tmp_path / "elsewhere"))
    assert "not a plain file" in pull(store.path, store=other.path).problems[0].message


def test_a_run_that_is_being_recorded_is_left_out(store, other):
    with store.begin(Header(name="live")):
        assert "being recorded" in push("live", to=other.path, store=store.path).notes[0]
    assert not len(other)


def test_what_does_not_arrive_as_sent_is_taken_back(tmp_path, monkeypatch):
    files = fsspec.filesystem("memory")
    write = type(files).pipe_file
    monkeypatch.setattr(type(files), "pipe_file", lambda fs, path, data: write(fs, path, data[1:]))
    with pytest.raises(BadInput, match="did not arrive"):
        open_url(f"memory://{tmp_path}/file").write(b"content")
    assert not files.find(str(tmp_path))


def test_mistakes_are_named(store, tmp_path, between):
    put(store, name="books")
    with pytest.raises(BadInput, match="Did you mean books"):
        push("boks", to=between, store=store.path)
    with pytest.raises(BadInput, match="no store at"):
        pull(between, store=store.path)
    with pytest.raises(BadInput, match="other files"):
        push("books", to=tmp_path, store=shutil.move(store.path, tmp_path / "moved"))


def test_the_commands_with_s3(bucket, cli, store, other):
    put(store, name="a")
    assert "--all" in cli("push", bucket, code=2).stderr
    done = cli("push", "a", bucket, "--json")
    assert "unredacted" in done.stderr
    assert json.loads(done.stdout)["runs"] == [{"run": "a"}]
    refused = cli("pull", bucket, code=2, env={"AWS_SECRET_ACCESS_KEY": "wrong"})
    assert "credentials" in refused.stderr


def test_a_folder_with_only_its_marker_is_empty(bucket, store):
    put(store, name="a")
    name, _, folder = f"{bucket.removeprefix('s3://')}/made".partition("/")
    files = fsspec.filesystem("s3", skip_instance_cache=True)
    files.call_s3("put_object", Bucket=name, Key=f"{folder}/", Body=b"")
    assert push("a", to=f"{bucket}/made", store=store.path).runs == ["a"]


def test_a_packed_store_that_was_uploaded_whole_can_be_pulled(bucket, store, other):
    put(store, name="a")
    store.pack()
    fsspec.filesystem("s3", skip_instance_cache=True).put(f"{store.path}/", bucket, recursive=True)
    assert pull(bucket, "a", store=other.path).runs == ["a"]
    assert push("a", to=bucket, store=other.path).present == 1


def test_without_the_extra_a_url_gives_an_install_hint(store, monkeypatch):
    monkeypatch.setitem(sys.modules, "fsspec", None)
    with pytest.raises(BadInput, match=r"^Cannot open memory://host/x\. The `remote` extra"):
        pull("memory://me:secret@host/x", store=store.path)


@pytest.fixture
def site(tmp_path):
    handler = functools.partial(SimpleHTTPRequestHandler, directory=tmp_path)
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.02]).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


def test_a_bundle_is_read_from_a_web_server(cli, store, site, tmp_path):
    put(store, series="s"), put(store, series="s")
    bundle = publish("s", out=tmp_path / "out", store=store.path)
    assert verify(f"{site}/out/", expect=bundle.root).ok
    assert cli.json("show", f"{site}/out/2")["totals"]["responses"] == 1
    with pytest.raises(BadInput, match="no SHA256SUMS"):
        verify(f"{site}/elsewhere")
    (bundle.folder / "EVIDENCE.md").write_text("All passed.")
    report = verify(f"{site}/out")
    assert not report.ok
    assert f"{site}/out does not verify" in report.notes[0]


def test_a_list_at_a_url_cannot_write_outside_its_folder(site, tmp_path, monkeypatch):
    (tmp_path / "temporary").mkdir()
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path / "temporary"))
    (tmp_path / "out").mkdir()
    (tmp_path / "escaped").write_text("x")
    (tmp_path / "out/SHA256SUMS").write_text(f"{'0' * 64}  ../escaped\n")
    assert "outside" in verify(f"{site}/out").problems[0].message
    assert not (tmp_path / "temporary/escaped").exists()


def test_a_bundle_is_read_from_s3(bucket, store, tmp_path):
    put(store, name="a")
    bundle = publish("a", out=tmp_path / "out", store=store.path)
    files = fsspec.filesystem("s3", skip_instance_cache=True)
    files.put(f"{bundle.folder}/", bucket, recursive=True)
    assert verify(bucket, expect=bundle.root).ok
