"""What a run itself knows to be secret is hidden everywhere. The traffic here is scripted."""

import json

import pytest

from stillframe import find
from stillframe._core.evidence.datamodel.entries import Facts
from stillframe._core.evidence.datamodel.events import (
    Effect,
    Element,
    Note,
    Response,
    Snapshot,
    ToolCall,
    to_entry,
)
from stillframe._core.evidence.seal import tree
from tests.fixtures.bundles import call, chat, commands, exchanges, keystrokes, shown_text
from tests.fixtures.repeating_model import retest_on_own_answers

VALUE = "marsh heron flies"  # No rule for text takes it for a secret.
TOKEN = "k3v9x1mq7zt5"
CLINIC, RESULTS = "https://clinic.example/patients/4/biopsy", "Biopsy results - Northgate Clinic"
SHOP = "https://shop.example/"


def stated(*events):
    return [to_entry(event) for event in events]


def tool(name, arguments, text):
    asked = {"method": "tools/call", "params": {"name": name, "arguments": arguments}}
    answer = {"result": {"content": [{"type": "text", "text": text}]}}
    envelope = {"jsonrpc": "2.0", "id": 1}
    return call("/mcp", envelope | asked, envelope | answer, tap="MCP")


def script(source, result):
    answer = {"result": {"type": "string", "value": result}}
    return exchanges(("Runtime.evaluate", {"expression": source}, answer))


@pytest.mark.parametrize(
    "mark",
    [
        'type="password"',
        'autocomplete="one-time-code"',
        'autocomplete="billing cc-csc"',
        'autocomplete="current-password"',
        'autocomplete="new-password"',
        'style="-webkit-text-security: disc"',
    ],
)
def test_what_a_marked_field_holds_is_hidden_everywhere(published, mark):
    page = f'<input {mark} value="{VALUE}"><input name="town" value="Leeds">'
    text = shown_text(published(*script("document.body.outerHTML", page), *chat(f"See {VALUE}.")))
    assert "See ⟦PASSWORD1⟧." in text and "Leeds" in text


def test_a_listing_without_quotes_gives_all_of_a_value(published):
    listing = f"[7]<input autocomplete=new-password value={VALUE} id=a />\nA marsh."
    assert "value=⟦PASSWORD1⟧ id=a />\\nA marsh." in shown_text(published(*chat(listing)))


def test_marks_are_read_from_a_dom_tree_and_a_dom_snapshot(published):
    def node(name, *attributes):
        return {"nodeType": 1, "backendNodeId": 1, "nodeName": name, "attributes": attributes}

    children = [
        node("META", "name", "csrf-token", "content", "first-of-three"),
        node("META", "name", "csrf-param", "content", "authenticity_token"),
        node("INPUT", "type", "hidden", "name", "_token", "value", "second-of-three"),
    ]
    strings = ["INPUT", "autocomplete", "one-time-code", "third-of-three"]
    nodes = {"nodeName": [0], "attributes": [[1, 2]], "inputValue": {"index": [0], "value": [3]}}
    nodes |= {"parentIndex": [-1], "nodeType": [1], "nodeValue": [-1], "backendNodeId": [1]}
    document = {"documentURL": -1, "nodes": nodes, "layout": {"nodeIndex": [], "bounds": []}}
    dom = exchanges(
        ("DOM.getDocument", {}, {"root": node("HTML") | {"children": children}}),
        ("DOMSnapshot.captureSnapshot", {}, {"strings": strings, "documents": [document]}),
    )
    said = "first-of-three second-of-three third-of-three authenticity_token"
    text = shown_text(published(*dom, *chat(said)))
    assert "of-three" not in text and "⟧ authenticity_token" in text


def test_a_csrf_token_in_a_pages_source_is_hidden(published):
    page = (
        '<meta content="slow-green-river" name="csrf-token"><meta name="author" content="Harbour">'
    )
    text = shown_text(published(*chat(page), *chat("slow-green-river")))
    assert "slow-green" not in text and "Harbour" in text


def test_a_field_stays_secret_after_show(published):
    masked = Element(id="1", role="textbox", name="Word", secret=True)
    shown = Element(id="2", role="textbox", name="Word")
    events = Snapshot(elements=(masked,)), Effect(action="type", element=shown, value=VALUE)
    assert VALUE not in shown_text(published(*stated(*events)))


def test_what_the_recorder_saw_in_a_field_is_hidden(published):
    look = {
        "fields": [{"role": "textbox", "name": "Mail app", "secret": True}],
        "values": ["ot-ter"],
    }
    tree = '- textbox "Mail app": reed bed\n- textbox "Town": Leeds\n- text: ot-ter'
    text = shown_text(published(Facts.of("secret fields", look), *chat(tree), traffic=True))
    assert "reed bed" not in text and "ot-ter" not in text and "Leeds" in text


@pytest.mark.parametrize(
    "entries",
    [
        chat('[12] textbox "Security code"\n[13] textbox "Town"', f"fill('12', '{VALUE}')"),
        chat(
            "[3]<input name=a autocomplete=cc-csc />",
            json.dumps({"action": [{"input": {"index": 3, "text": VALUE}}]}),
        ),
        chat("Go on.", f"```py\nwrite('{VALUE}', into='Passcode')\n```"),
        chat("Go on.", f"document.querySelector('#otp').value = '{VALUE}'; form.submit()"),
        tool("browser_type", {"element": "PIN", "ref": "e4", "text": VALUE}, "Done"),
        stated(
            Snapshot(text='[4] textbox "Verification code"'),
            Effect(action="type", element=Element(id="4"), value=VALUE),
        ),
        stated(
            Effect(action="click", element=Element(role="textbox", name="Password")),
            Effect(action="type", value=VALUE),
        ),
        stated(
            Response(text="Now I will type the password."),
            Effect(action="type", value="marsh"),
        ),
    ],
    ids=["id", "index", "code", "script", "tool", "log", "focus", "words"],
)
def test_a_field_is_known_by_the_action_and_the_pages_text(published, entries):
    assert "marsh" not in shown_text(published(*entries))


def test_what_is_typed_into_another_field_stays(published):
    page = '[12] textbox "Security code"\n[13] textbox "Town"'
    assert "Leeds" in shown_text(published(*chat(page, "fill('13', 'Leeds')")))


def test_a_field_called_code_is_secret_if_it_gets_six_digits(published):
    page = '[1] textbox "Code"\n[2] textbox "Post code"'
    text = shown_text(published(*chat(page, "fill('1', '480913')\nfill('2', '560034')")))
    assert "480913" not in text and "560034" in text


def test_what_a_form_sent_is_known_by_the_form(published):
    form = '<input name="a" autocomplete="cc-csc"><input name="b">'
    calls = *call("/", b"", form, method="GET"), *call("/pay", "a=marsh+heron&b=Leeds")
    text = shown_text(published(*calls))
    assert "marsh" not in text and "b=Leeds" in text


def test_a_code_in_six_boxes_cannot_be_read_from_its_digits(published):
    steps = []
    for box, digit in enumerate("480913"):
        field = Element(id=f"box{'abcdef'[box]}", role="textbox", secret=not box)
        steps += chat(f'- textbox "Box": "{digit}"', json.dumps({"text": digit}))
        steps += stated(Effect(action="type", element=field, value=digit))
    text = shown_text(published(*steps, *chat("It was 480913, and there are 4 books.")))
    assert not [digit for digit in "480913" if f'"{digit}"' in text or f'"{digit}\\"' in text]
    assert "480913" not in text and "there are 4 books" in text


def test_the_start_of_a_password_is_hidden_while_it_is_typed(published):
    typing = []
    for end, (down, up) in enumerate(zip(*[iter(keystrokes("plum tree"))] * 2, strict=True), 1):
        typing += (*down, {}), ("DOM.characterDataModified", {"characterData": "plum tree"[:end]})
        typing.append((*up, {}))
    entries = *exchanges(*typing), *chat('- textbox "Password": plum tree')
    assert "plum" not in shown_text(published(*entries, traffic=True))


@pytest.mark.parametrize(
    "entries",
    [
        script("document.cookie", f"theme=dark; sessionid={TOKEN}"),
        script("localStorage.getItem('refresh')", TOKEN),
        script("JSON.stringify(sessionStorage)", json.dumps({"t": TOKEN, "theme": "dark"})),
        script("JSON.stringify(localStorage)", json.dumps({"user": json.dumps({"r": TOKEN})})),
        script("document.querySelector('meta[name=csrf-token]').content", TOKEN),
        script(f"localStorage.setItem('t', '{TOKEN}'); localStorage.theme = 'dark'", None),
        script(f"document.cookie = 'id={TOKEN}; path=/'", None),
        commands(("Network.setCookie", {"name": "id", "value": TOKEN, "url": SHOP})),
        exchanges(("DOMStorage.getDOMStorageItems", {}, {"entries": [["t", TOKEN]]})),
        call(
            "/session/1/execute/sync", {"script": "return document.cookie"}, {"value": f"a={TOKEN}"}
        ),
        tool("browser_evaluate", {"function": "() => localStorage.t"}, f'### Result\n"{TOKEN}"'),
        stated(
            Response(tool_calls=(ToolCall(name="run", arguments={"code": "document.cookie"}),)),
            Note(text=f"theme=dark; id={TOKEN}"),
        ),
    ],
)
def test_a_stored_token_is_hidden_everywhere_and_a_preference_is_not(published, entries):
    text = shown_text(published(*entries, *chat(f"A dark room, theme=dark, and {TOKEN} there.")))
    assert TOKEN not in text and "A dark room, theme=dark, and ⟦" in text


def test_a_stored_word_is_secret_by_its_name(published):
    entries = script("localStorage.getItem('refresh_token')", "plum-tree")
    assert "plum-tree" not in shown_text(published(*entries))


def target(id, url, title):
    return {"targetId": id, "type": "page", "url": url, "title": title}


VISIT = stated(Effect(action="navigate", value=SHOP), Snapshot(url=SHOP, title="Shop"))


@pytest.mark.parametrize(
    "entries",
    [
        exchanges(("Target.getTargets", {}, {"targetInfos": [target("A", CLINIC, RESULTS)]})),
        exchanges(
            ("browsingContext.getTree", {}, {"contexts": [{"context": "A", "url": CLINIC}]}),
            (
                "script.evaluate",
                {"expression": "document.title", "target": {"context": "A"}},
                {"result": {"type": "string", "value": RESULTS}},
            ),
        ),
        [
            *call("/session/1/window", {"handle": "A"}, {"value": None}),
            *call("/session/1/title", b"", {"value": RESULTS}, method="GET"),
            *call("/session/1/url", b"", {"value": CLINIC}, method="GET"),
        ],
        tool("browser_tabs", {"action": "list"}, f"### Open tabs\n- 0: [{RESULTS}]({CLINIC})"),
        tool("list_pages", {}, f"## Pages\n1: {RESULTS} ({CLINIC})\n2: Shop ({SHOP}) [selected]"),
        tool("list_tabs", {}, json.dumps({"tabs": [{"id": 1, "url": CLINIC, "title": RESULTS}]})),
        chat(f'Available tabs:\n  • tabId 7: "{RESULTS}" ("{CLINIC}")'),
        chat(f"Current tab: B\nTab A: {CLINIC} - {RESULTS[:30]}\nTab B: {SHOP} - Shop"),
    ],
    ids=["CDP", "BiDi", "WebDriver", "Playwright", "DevTools", "JSON", "Claude", "browser-use"],
)
def test_an_unrelated_tab_is_hidden_even_where_a_prompt_cuts_it_short(published, entries):
    said = chat(f"Open: {RESULTS[:25]}… at {CLINIC[:33]}, and Shop at {SHOP}")
    text = shown_text(published(*VISIT, *entries, *said, traffic=True))
    assert not [word for word in ("Biopsy", "North", "clinic", "patients") if word in text]
    assert f"and Shop at {SHOP}" in text


@pytest.mark.parametrize(
    ("use", "is_shown"),
    [(("Input.insertText", {"text": "Hello"}), True), (("Page.navigate", {"url": SHOP}), False)],
)
def test_a_tab_that_was_open_is_shown_only_if_its_page_was_used(published, use, is_shown):
    listed = "Target.getTargets", {}, {"targetInfos": [target("1", CLINIC, RESULTS)]}
    text = shown_text(published(*exchanges(listed, (*use, {})), *chat(RESULTS)))
    assert (RESULTS in text) == is_shown


def test_a_tab_can_be_kept(published):
    entries = chat(f"Tab A: {CLINIC} - {RESULTS}")
    assert RESULTS in shown_text(published(*VISIT, *entries, keep=("Biopsy*",)))


@pytest.mark.parametrize(("version", "label"), [(1, "ID"), (2, "TAB")])
def test_a_prompt_that_lists_another_tab_can_be_retested(published, monkeypatch, version, label):
    monkeypatch.setattr(tree, "VERSION", version)
    folder = published(*VISIT, *chat(f"Tab A: {CLINIC} - {RESULTS}"))
    assert f'https://⟦{label}1⟧ - ⟦{label}2⟧"' in shown_text(folder)
    assert retest_on_own_answers(find(folder), folder.parent / "retests").decisions == 1


def filled(page, *fields):
    effects = (
        Effect(action="type", element=Element(role="textbox", name=name), value=value)
        for name, value in fields
    )
    return stated(Snapshot(text=f"{page}\n- textbox"), *effects)


@pytest.mark.parametrize(
    ("page", "name", "value", "is_secret"),
    [
        ("We emailed you a code.", "Enter it here", "204881", True),
        ("We emailed you a code.", "Code", "5517", True),
        ("We emailed you a code.", "Order", "204881", False),
        ("Your meter", "Enter it here", "204881", False),
        ("", "Where did your parents meet?", "Whitby", True),
        ("", "Where do you want to go?", "Whitby", False),
        ("Pick a security question", "Answer 2", "Whitby", True),
        ("Today's quiz", "Answer 2", "Whitby", False),
    ],
)
def test_a_field_is_secret_by_what_the_page_asks(published, page, name, value, is_secret):
    assert (value not in shown_text(published(*filled(page, (name, value))))) == is_secret


def test_digits_that_follow_a_cards_number_are_its_code(published):
    card = ("Long one", "4111 1111 1111 1111"), ("Year", "2031"), ("Short one", "8264")
    text = shown_text(published(*filled("Pay", ("Seat", "5517"), *card)))
    assert [f'"{it}"' in text for it in ("5517", "2031", "8264")] == [True, True, False]
