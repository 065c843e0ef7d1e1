import json
import stat
from concurrent.futures import ThreadPoolExecutor

import pytest

from stillframe._api.publish import publish, seal, verify
from stillframe._core.evidence.base.errors import BadInput, Damage, StillframeError
from stillframe._core.evidence.datamodel.entries import Chunk, Message, Reply, Request
from stillframe._core.evidence.dialects import read_events
from stillframe._core.evidence.run import Header
from stillframe._core.evidence.seal.streams import parse_frames
from stillframe._core.evidence.seal.values import body_to_value, value_to_body
from tests.fixtures.bundles import call, chat, records


def files_of(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_the_root_is_the_same_every_time_and_differs_between_equal_runs(stored, cli):
    entries = chat("hello")
    stored(*entries, name="a")
    stored(*entries, name="b")
    root = cli.json("seal", "a")["root"]
    assert cli("seal", "a").stdout == root + "\n"
    assert cli.json("verify", "a", "--expect", root)["root"] == root
    assert cli.json("seal", "b")["root"] != root
    cli("verify", "b", "--expect", root, code=1)


def test_sealing_at_once_gives_one_root(stored, store):
    stored(*chat("hello"), name="a")
    with ThreadPoolExecutor(4) as pool:
        assert len(set(pool.map(lambda _: seal("a", store=store.path).root, range(4)))) == 1


def test_work_on_several_cores_gives_a_seal_that_verifies(stored, store, tmp_path, monkeypatch):
    monkeypatch.setattr("stillframe._core.evidence.seal.records._BATCH_SIZE", 100)
    stored(*(entry for n in range(20) for entry in chat(f"page {n}")), name="a")
    root = seal("a", store=store.path).root
    assert verify(publish("a", out=tmp_path / "out", store=store.path).folder, expect=root).ok


def test_a_better_dialect_changes_neither_root_nor_bundle(stored, store, tmp_path, monkeypatch):
    stored(*chat("hello", ["h", "i"]), name="a")
    before = publish("a", out=tmp_path / "before", store=store.path)
    monkeypatch.setattr("stillframe._core.evidence.run.read_events", lambda *_, **__: iter(()))
    monkeypatch.setattr("stillframe._core.evidence.seal.streams.parse_frames", lambda *_: None)
    assert not list(store.find("a")[0].events())
    after = publish("a", out=tmp_path / "after", store=store.path)
    assert (after.root, after.sums) == (before.root, before.sums)


def test_publishing_adds_an_owner_only_seal_and_changes_nothing(stored, store, tmp_path):
    run = stored(*chat("ann@shop.test " * 999), name="a")
    before = files_of(store.path)
    publish("a", out=tmp_path / "one", store=store.path)
    after = files_of(store.path)
    assert after == before | {run.folder / "seal": after[run.folder / "seal"]}
    assert stat.S_IMODE((run.folder / "seal").stat().st_mode) == 0o600
    publish("a", out=tmp_path / "two", store=store.path)
    assert files_of(store.path) == after


def test_any_flipped_bit_or_cut_in_a_seal_is_reported(stored, store):
    run = stored(*chat("hello"), series="s")
    seal("s", store=store.path)
    for path in run.folder / "seal", *store.path.glob("series/*"):
        whole = path.read_bytes()
        for at in [*range(40), *range(40, len(whole), 7)]:
            flipped = whole[:at] + bytes([whole[at] ^ 1 << at % 8]) + whole[at + 1 :]
            for damaged in flipped, whole[:at]:
                path.write_bytes(damaged)
                assert not verify(store=store.path).ok, (path.name, at)
        path.write_bytes(whole)
    assert verify(store=store.path).ok


def test_a_damaged_seal_is_never_replaced_or_published(stored, store, tmp_path):
    path = stored(*chat("hello"), name="a").folder / "seal"
    seal("a", store=store.path)
    path.write_bytes(path.read_bytes()[:-5])
    with pytest.raises(Damage, match="Restore it"):
        publish("a", out=tmp_path / "out", store=store.path)
    assert not (tmp_path / "out").exists()


def test_a_series_lists_every_attempt_whenever_it_was_removed(stored, store, tmp_path):
    runs = [stored(*chat("go"), series="s", code=code) for code in (0, 1, 1, 0)]
    store.remove(runs[1])
    root = seal("s", store=store.path).root
    store.remove(runs[2])
    assert seal("s/1", store=store.path).root == root
    bundle = publish("s", out=tmp_path / "out", store=store.path)
    [attempts] = json.loads((bundle.folder / "bundle.json").read_text())["seals"]
    assert [each and each["outcome"]["passed"] for each in attempts] == [True, None, False, True]
    assert (bundle.root, bundle.run_count, bundle.attempts) == (root, 2, 4)


def test_a_series_that_grew_can_be_published_against_its_old_root(stored, cli):
    stored(*chat("go"), series="s")
    old = cli.json("seal", "s")["root"]
    stored(*chat("go"), series="s")
    assert cli.json("seal", "s")["root"] != old
    assert cli.json("publish", "s", "--out", "out", "--root", old)["run_count"] == 1
    cli("verify", "out", "--expect", old)
    assert "never had" in cli("publish", "s", "--out", "o", "--root", "0" * 64, code=2).stderr


def test_a_run_that_is_being_recorded_or_damaged_is_not_sealed(stored, store):
    with store.begin(Header(name="live")), pytest.raises(BadInput, match="being recorded"):
        seal("live", store=store.path)
    run = stored(*chat("hello"), name="a")
    journal = run.folder / "journal"
    journal.write_bytes(journal.read_bytes().replace(b"hello", b"jello"))
    with pytest.raises(StillframeError, match="damaged"):
        seal("a", store=store.path)
    assert not (run.folder / "seal").exists()


@pytest.mark.parametrize(
    ("body", "value"),
    [
        (b"", {}),
        (b'{"b":1.50,"a":[]}\n', {"json": {"b": 1.5, "a": []}, "after": "\n"}),
        (b'{"a": 1}', {"json": {"a": 1}, "indent": 0}),
        (b"[\n  1\n]", {"json": [1], "indent": 2}),
        (b"12", {"text": "12"}),
        (b'["\xed\xa0\x80"]', {"text": '["\udced\udca0\udc80"]'}),
        (b'["\\ud800",Infinity]', {"json": ["\ud800", float("inf")]}),
        (b"caf\xe9", {"text": "caf\udce9"}),
        (b"[" * 201 + b"]" * 201, {"text": "[" * 201 + "]" * 201}),
        (b"\0\1\2", {"bytes": "data:application/octet-stream;base64,AAEC"}),
    ],
)
def test_a_body_has_the_value_that_existing_seals_rely_on(body, value):
    assert list(body_to_value(body).items()) == list(value.items())


def sse(*pieces):
    return "".join(f"data: {json.dumps(piece)}\r\n\r\n" for piece in pieces).encode()


def tool_delta(**function):
    return {"choices": [{"delta": {"tool_calls": [{"index": 0, "function": function}]}}]}


STREAMS = {
    "/v1/chat/completions": sse(
        tool_delta(name="a", arguments=""),
        *(tool_delta(arguments=piece) for piece in ('{"x":"sec', "r", "e", 't"}')),
        tool_delta(name="b", arguments=""),
        *(tool_delta(arguments=piece) for piece in ('{"y"', ":2}")),
        {"choices": [{"delta": {}, "finish_reason": "tool_calls"}]},
    ),
    "/v1/messages": sse(
        {"type": "content_block_start", "index": 0, "content_block": {"type": "text", "text": ""}},
        *(
            {
                "type": "content_block_delta",
                "index": 0,
                "delta": {"type": "text_delta", "text": text},
            }
            for text in ("sec", "r", "e", "t")
        ),
        {"type": "message_stop"},
    ),
    "/api/chat": b"".join(
        json.dumps({"message": {"role": "assistant", "content": text}, "done": not text}).encode()
        + b"\n"
        for text in ("sec", "r", "e", "t", "")
    ),
}


@pytest.mark.parametrize("path", STREAMS)
def test_a_joined_stream_means_what_the_recorded_one_did(path):
    joined = value_to_body({"frames": parse_frames(STREAMS[path], path)})
    assert b"secret" in joined
    before, after = (
        list(read_events(call(path, {"model": "m", "messages": []}, body)))[1]
        for body in (STREAMS[path], joined)
    )
    assert before.error is None
    assert (after.text, after.tool_calls, after.error) == (before.text, before.tool_calls, None)


def test_the_messages_of_a_json_rpc_stream_keep_their_place(published):
    answer = b'data: {"jsonrpc":"2.0","id":1,"result":{}}\n\n'
    entries = [Request(method="GET", target="/sse"), Reply(status=200), Chunk(body=answer[:9])]
    entries += [Chunk(body=answer[9:]), Message(call=9, by="agent", body=b"x"), Chunk(body=answer)]
    types = [entry["type"] for entry in records(published(*entries), "entries")]
    assert types == ["request", "reply", "chunk", "message", "chunk", "exit"]
