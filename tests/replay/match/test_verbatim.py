import pytest

CHAT = """
messages = []
for step in range(3):
    messages.append({"role": "user", "content": f"page {step} " + "word " * 2000})
    body = json.dumps({"model": "m", "messages": messages}).encode()
    print(json.loads(call("/chat/completions", body)[1])["choices"][0]["message"]["content"])
"""
ANSWERS = "answer 1\nanswer 2\nanswer 3\n"


@pytest.mark.parametrize(
    "source",
    [
        CHAT,
        CHAT.replace("messages})", "messages}, indent=1)"),
        CHAT.replace("messages})", "messages}, sort_keys=step == 1)"),
    ],
    ids=["the same bytes", "other bytes", "some of each"],
)
def test_a_long_chat_matches_however_it_is_written(service, agents, source):
    agents.record(service.url, CHAT)
    assert agents.replay(source).stdout == ANSWERS


def test_a_change_to_a_message_that_had_matched_before_is_a_miss(service, agents):
    agents.record(service.url, CHAT)
    edit = '    messages[0]["content"] += "!" * (step == 2)\n    body ='
    done = agents.replay(CHAT.replace("    body =", edit), code=1)
    assert "at step 3 (POST /chat/completions).\n  messages[0].content\n" in done.stderr


def test_a_prompt_is_answered_only_once_though_it_has_two_keys(service, agents):
    agents.record(service.url, CHAT)
    again = 'call("/chat/completions", json.dumps(json.loads(body), indent=1).encode())'
    assert "fewer times" in agents.replay(CHAT + again, code=1).stderr
