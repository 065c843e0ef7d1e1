from itertools import product

from stillframe._core.evidence.datamodel.events import Prompt, Step, Turn
from stillframe._core.evidence.decisions import listing, with_contexts
from stillframe._core.evidence.decisions.prompt_texts import is_in_joined


def chat(pages):
    turns = [Turn(role="user", text=page) for page in pages]
    return [Step(n, (Prompt(messages=tuple(turns[:n])),)) for n in range(1, len(turns) + 1)]


def count_parses(monkeypatch):
    parsed, parse = [], listing.parse_elements
    monkeypatch.setattr(listing, "parse_elements", lambda text: parsed.append(text) or parse(text))
    return parsed


def test_a_message_is_parsed_as_the_newest_and_then_once_for_all_later_prompts(monkeypatch):
    parsed = count_parses(monkeypatch)
    pages = [f'[{n}] link "Page {n}"' for n in range(20)]
    for _, context in with_contexts(chat(pages)):
        assert context.find("no such link") is None
        assert context.find("PAGE 0").element.id == "0"
    assert sorted(parsed) == sorted(pages + pages[:-1])


def test_an_id_in_the_newest_message_needs_no_older_one(monkeypatch):
    parsed = count_parses(monkeypatch)
    *_, (_, context) = with_contexts(chat(['[1] link "Old"', '[1] link "New"']))
    assert context.find("1").element.name == "New"
    assert len(parsed) == 1


def test_an_older_id_beats_a_newer_name():
    *_, (_, context) = with_contexts(chat(['[2] link "Old"', '[1] link "2"']))
    assert context.find("2").element.name == "Old"


def test_texts_are_searched_as_if_they_were_joined():
    words = ["", "a", "ab", "bbab"]
    wanted = ["".join(it) for length in range(6) for it in product("ab ", repeat=length)]
    for texts, separator in product(product(words, repeat=3), ["", " "]):
        joined = separator.join(filter(None, texts))
        assert all(is_in_joined(it, texts, separator) == (it in joined) for it in wanted)
