import json
from base64 import b64decode

import pytest

from stillframe import verify
from stillframe._core.evidence.datamodel.entries import Chunk, Damaged, Request
from stillframe._core.evidence.datamodel.events import Prompt, Turn, to_entry
from stillframe._core.evidence.datamodel.steps import number_events
from stillframe._core.evidence.dialects import read_events
from stillframe._core.evidence.seal.run_seal import ensure_sealed
from tests.fixtures.long_runs import long_chat, odd_bodies, page, picture


def blobs(store):
    return [store.layout.blobs.get(address) for address, _ in store.layout.blobs.list_loose()]


@pytest.mark.parametrize("seed", range(8))
def test_the_exact_bytes_come_back(stored, store, seed):
    bodies = list(odd_bodies(seed))
    entries = [Request(method="POST", target="/", body=body) for body in bodies]
    entries += [Chunk(body=body[len(body) // 3 :]) for body in bodies]
    run = stored(*entries)
    assert list(run.entries())[:-1] == entries
    store.pack()
    assert [run.entry(index) for index in reversed(range(len(entries)))] == entries[::-1]


def test_a_text_or_a_picture_is_stored_once_however_it_is_spelled(stored, store):
    stored(*long_chat(6))
    kept = blobs(store)
    for step in range(1, 7):
        assert [blob for blob in kept if f"Page {step} ".encode() in blob] == [page(step).encode()]
        assert kept.count(b64decode(picture(step))) == 1
    assert not any(picture(3)[:100].encode() in blob for blob in kept)
    assert sum(b'"tool3"' in blob for blob in kept) == 1


@pytest.mark.parametrize("digits", [{"+": "-", "/": "_"}, {"/": "\\/"}], ids=["url", "escaped"])
def test_a_picture_in_other_base64_is_its_file_and_the_seal_has_no_copy(stored, store, digits):
    url = f"data:image/png;base64,{picture(1)}"
    content = [{"type": "image_url", "image_url": {"url": url}}]
    body = json.dumps({"model": "m", "messages": [{"role": "user", "content": content}]})
    body = body.replace(picture(1), picture(1).translate(str.maketrans(digits)))
    request = Request(method="POST", target="/v1/chat/completions", body=body.encode())
    run = stored(request)
    assert next(iter(run.entries())) == request
    assert b64decode(picture(1)) in blobs(store)
    seal = ensure_sealed(run)
    assert (run.folder / "seal").stat().st_size < len(picture(1)) / 5
    reader = seal.new_reader()
    [prompt] = (reader.read(it) for it, _ in seal.records() if it.skeleton.kind == "prompt")
    sent = json.loads(body)["messages"][0]["content"][0]["image_url"]["url"]
    assert prompt["messages"][0]["images"][0]["url"] == sent


def test_events_are_those_of_the_whole_bodies_and_share_their_history(stored):
    entries = long_chat(4)
    events = list(stored(*entries).events())
    assert events == list(number_events(read_events(entries)))
    *_, third, fourth = (event for event in events if isinstance(event, Prompt))
    assert fourth.messages[0].text is third.messages[0].text


def test_stated_prompts_share_their_history_too(stored):
    turns = tuple(Turn(role="user", text=page(number)) for number in range(3))
    run = stored(to_entry(Prompt(messages=turns[:2])), to_entry(Prompt(messages=turns)))
    first, second = run.events()
    assert second.messages == turns and second.messages[1].text is first.messages[1].text


def test_a_lost_text_costs_the_entries_that_have_it(stored, store):
    run = stored(*long_chat(3))
    loose = store.layout.blobs
    next(path for at, path in loose.list_loose() if loose.get(at) == page(2).encode()).unlink()
    entries = list(run.entries())
    assert sum(isinstance(entry, Damaged) for entry in entries) == 3
    [prompt] = (it for it in entries if isinstance(it, Request) and it.body)
    assert len(json.loads(prompt.body)["messages"]) == 1
    assert {problem.step for problem in verify(store=store.path).problems}


def test_removing_a_run_keeps_the_pieces_that_another_has(stored, store):
    entries = long_chat(2)
    kept, removed = stored(*entries), stored(*long_chat(4))
    store.remove(removed)
    assert list(kept.entries())[:-1] == entries
    assert page(4).encode() not in blobs(store)
