import json
import tempfile
import threading

from stillframe._core.evidence.datamodel.events import Image, Prompt, Turn, to_entry
from stillframe._core.evidence.datamodel.pieces import Cutter
from stillframe._core.evidence.decisions.prompt_texts import PromptTexts
from stillframe._core.replay.retest.endpoint import get_dialect
from stillframe._core.replay.retest.prompt_json import encode_prompt, hash_prompt
from stillframe._core.replay.retest.question import Question
from stillframe._core.replay.retest.request import build_request
from stillframe._core.replay.retest.scheduler import ByteBudget
from stillframe._core.replay.retest.sharing_spool import SharingSpool

PAGES = [f'Page {n} "£" \ud83d\n' * 500 for n in range(20)]


def test_the_spool_keeps_a_history_once():
    with tempfile.TemporaryFile() as file:
        spool = SharingSpool(file)
        offsets = [spool.put(PAGES[:n]) for n in range(1, 21)]
        assert file.tell() < 2 * sum(map(len, PAGES))
        spool.free_memory()
        assert spool[offsets[-1]] == PAGES
        assert spool[offsets[0]][0] is spool[offsets[-1]][0]
        assert spool.size(offsets[-1]) > sum(map(len, PAGES))


def test_a_prompt_is_written_as_any_event_is_and_hashed_by_all_its_text():
    texts, hashes = PromptTexts(), set()
    for page in PAGES[:3]:
        turn = Turn(role="user", text=PAGES[3], images=(Image(url=page),), reasoning=PAGES[4])
        prompt = Prompt(messages=(Turn(role="system", text="Hi"), turn))
        assert b"".join(encode_prompt(prompt, texts)) == to_entry(prompt).body
        hashes.add(hash_prompt(prompt, texts))
    assert len(hashes) == 3


def test_another_model_is_sent_the_same_pieces():
    messages = [{"model": "old", "content": page} for page in PAGES[:2]] + [{"model": "old"}]
    body = Cutter().cut(json.dumps({"messages": messages, "model": "old"}).encode())
    dialect = get_dialect("openai-chat")
    request = build_request(Question(Prompt(dialect=dialect.name), body), "new", dialect)
    assert b"".join(request.body) == json.dumps({"messages": messages, "model": "new"}).encode()
    assert request.body[1] is body[1]


def test_a_request_that_is_over_the_budget_goes_alone():
    budget, order = ByteBudget(10), []

    def send_large():
        with budget.reserve(11):
            order.append("large")

    thread = threading.Thread(target=send_large)
    with budget.reserve(4), budget.reserve(6):
        thread.start()
        thread.join(0.05)
        order.append("small")
    thread.join()
    assert order == ["small", "large"]
