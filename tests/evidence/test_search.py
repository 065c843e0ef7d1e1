import re

from stillframe._core.evidence.search import search
from tests.fixtures.long_runs import long_chat


def test_a_history_is_counted_in_each_prompt_and_its_traffic_is_searched(stored):
    run = stored(*long_chat(3, name="Añn"))

    def found(text):
        return [(it.step, it.kind, it.count) for it in search(run, re.compile(re.escape(text)))]

    assert found("Page 2 ") == [(2, "snapshot", 1), (2, "prompt", 1), (3, "prompt", 1)]
    assert found('"name": "Añn"') == [(1, "raw", 1), (2, "raw", 2), (3, "raw", 3)]
    assert found('"messages": [{"role"') == [(step, "raw", 1) for step in (1, 2, 3)]
    assert not found("Page 4 ")
