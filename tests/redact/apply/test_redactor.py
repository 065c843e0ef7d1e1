import base64
import gzip
import hashlib
import html
import json
import random
import re
import socket as sockets
import string
from pathlib import Path
from urllib.parse import quote, quote_plus

import pytest

from stillframe._core.evidence.bundle.run import open_bundle_runs
from stillframe._core.evidence.datamodel.entries import Chunk, Facts, Output
from stillframe._core.evidence.datamodel.events import Effect, Element, Note, Snapshot, to_entry
from stillframe._core.evidence.datamodel.provenance import Provenance, as_facts
from tests.fixtures.bundles import all_text, call, chat, commands, keystrokes, records, socket

KEY = "sk-proj-Ab3dE6gH9jK2mN5pQ8sT1vW4"
PNG = base64.b64encode(b"\x89PNG\r\n\x1a\n" + random.Random(0).randbytes(300)).decode()


def b64(text):
    return base64.b64encode(text.encode()).decode()


ENCODINGS = {
    "plain": lambda s: s,
    "upper": str.upper,
    "json": lambda s: json.dumps(s)[1:-1],
    "json twice": lambda s: json.dumps(json.dumps(s))[3:-3],
    "unicode escapes": lambda s: "".join(f"\\u{ord(c):04x}" for c in s),
    "url": lambda s: quote(s, safe=""),
    "form": quote_plus,
    "url twice": lambda s: quote(quote(s, safe=""), safe=""),
    "every byte": lambda s: "".join(f"%{byte:02x}" for byte in s.encode()),
    "html": html.escape,
    "entities": lambda s: "".join(f"&#{ord(c)};" for c in s),
    "url in html": lambda s: html.escape(quote(s, safe="&'\"")),
    "base64": b64,
    "base64 at 1": lambda s: b64(f"a{s}zz"),
    "base64 at 2": lambda s: b64(f"ab{s}z"),
    "base64 in a url": lambda s: quote(b64(f"user:{s}"), safe=""),
    "base64url of json": lambda s: base64.urlsafe_b64encode(json.dumps([s]).encode()).decode(),
    "gzip": lambda s: base64.b64encode(gzip.compress(s.encode(), mtime=0)).decode(),
    "hex": lambda s: s.encode().hex(),
    "sha256": lambda s: hashlib.sha256(s.encode()).hexdigest(),
}


def made_up(rng):
    """Its three parts are long enough never to turn up by chance."""
    parts = ["".join(rng.choices(string.ascii_letters + string.digits, k=8)) for _ in range(3)]
    gaps = [rng.choice(["", " ", "&", '"', "\\", "/", "+", "é", "<", "%41", "⟦"]) for _ in range(2)]
    return parts[0] + gaps[0] + parts[1] + gaps[1] + parts[2], parts


@pytest.mark.parametrize("seed", range(12))
def test_no_planted_secret_is_left_in_any_encoding(published, seed):
    rng = random.Random(seed)
    secret, parts = made_up(rng)
    forms = [encode(secret) for encode in ENCODINGS.values()]
    cuts = sorted(rng.sample(range(1, len(secret)), 6))
    deltas = [secret[a:b] for a, b in zip([0, *cuts], [*cuts, None], strict=True)]
    zipped = gzip.compress(secret.encode())
    entries = [
        *chat("\n".join(f"before {form} after" for form in forms), deltas),
        *call(f"/find?q={quote_plus(secret)}", {secret: forms}, *deltas),
        *call("/zip", b"", zipped[:9], zipped[9:], headers=(("Content-Encoding", "gzip"),)),
        *call("/unknown", b"", *(f"data: {json.dumps({'token': d})}\n\n" for d in deltas)),
        *call("/keys", {"value": list(secret)}, headers=(("X-Echo", quote(secret)),)),
        *socket(*(("service", {"delta": delta}) for delta in deltas)),
        *commands(*keystrokes(secret)),
        *(Output(stream="stdout", body=delta.encode()) for delta in deltas),
        to_entry(Note(text="seen", data={"deep": [{secret: forms}]})),
    ]
    folder = published(*entries, hide=(secret,))

    text = all_text(folder).lower()
    assert not [form for form in [*forms, *parts] if form.lower() in text]
    assert not [delta for delta in deltas if len(delta) > 3 and f'"{delta.lower()}' in text]
    assert '"code":"key' not in text
    prompt = records(folder)[0]["messages"][0]["text"]
    assert len(re.findall(r"(?m)^before ⟦(SECRET|BINARY|KEY)1[.\d]*⟧ after$", prompt)) == len(forms)


@pytest.mark.parametrize(
    "form", ["Zoë&nbsp;Müller", "Zoë\xa0Müller", "Zoë\u202fMüller", "Zoe\u0308 Mu\u0308ller"]
)
def test_a_value_is_hidden_with_another_kind_of_space_or_accent(published, form):
    folder = published(*chat(f"to {form} now"), hide=("Zoë Müller",))
    assert records(folder)[0]["messages"][0]["text"] == "to ⟦SECRET1⟧ now"


def test_a_key_split_across_deltas_is_one_hole(published):
    folder = published(*chat("go", ["use sk-pr", "oj-Ab3dE6", KEY[14:], " now"]))
    assert records(folder)[1]["text"] == "use ⟦KEY1⟧ now"
    [chunk] = [entry for entry in records(folder, "entries") if entry["type"] == "chunk"]
    assert json.dumps(chunk, ensure_ascii=False).count("⟦") == 1


def test_a_typed_password_is_hidden_in_a_snapshot_a_url_and_a_prompt(published):
    field = Element(id="7", role="textbox", name="Password", secret=True)
    folder = published(
        to_entry(Effect(action="type", element=field, value="tulip garden")),
        to_entry(
            Snapshot(url="http://shop.test/in?p=tulip+garden", text="•" * 12 + " tulip garden")
        ),
        *chat("I typed tulip garden."),
    )
    effect, snapshot, prompt, _ = records(folder)
    assert effect["value"] == "⟦PASSWORD1⟧"
    assert snapshot["url"] == "http://shop.test/in?p=⟦PASSWORD1.2⟧"
    assert snapshot["text"] == "⟦DERIVED1⟧ ⟦PASSWORD1⟧"
    assert prompt["messages"][0]["text"] == "I typed ⟦PASSWORD1⟧."


def test_a_passwords_length_does_not_show(published):
    field = Element(secret=True)
    sizes = set()
    for password in "x9", "a much longer one, of many words!":
        effect = Effect(action="type", element=field, value=password)
        folder = published(
            to_entry(effect), to_entry(Snapshot(text=f"a {'•' * (len(password) + 1)}"))
        )
        sizes.add(len(all_text(folder)))
    assert len(sizes) == 1


@pytest.mark.parametrize("password", ["secret", "password", "text", "agent", "4821"])
def test_a_password_may_be_one_of_the_formats_own_words(published, password):
    effect = Effect(action="type", element=Element(secret=True), value=password)
    folder = published(to_entry(effect), *commands(*keystrokes("ann" + password)), *chat(password))
    [run] = open_bundle_runs(folder)
    events = list(run.events())
    assert events[0].value == events[-2].messages[0].text == "⟦PASSWORD1⟧"
    assert events[0].element.secret
    assert f'"Key{password[-1].upper()}"' not in all_text(folder)


@pytest.mark.parametrize(
    ("hide", "text"),
    [
        (("alpha-beta", "beta-gamma"), "alpha-beta-gamma"),
        (("token-one", "token-one-two"), "token-one-two"),
        (("left-part.", ".right-part"), "left-part..right-part"),
        (("line one\nline two",), "line one\nline two"),
    ],
)
def test_no_part_of_overlapping_secrets_is_left(published, hide, text):
    shown = records(published(*chat(f"( {text} )"), hide=hide))[0]["messages"][0]["text"]
    assert re.fullmatch(r"\( (⟦[\w.]+⟧\n?)+ \)", shown)


def test_a_short_value_is_hidden_only_as_a_word(published):
    folder = published(*chat("Ann plans, pin7731, 177312"), hide=("ann", "7731"))
    assert records(folder)[0]["messages"][0]["text"] == "⟦SECRET1⟧ plans, ⟦SECRET2⟧, 177312"


def test_a_secret_that_is_a_number_is_hidden(published):
    folder = published(*call("/send", {"chat_id": 5512345678, "all": [1, 5512345678], "n": 2}))
    assert records(folder, "entries")[0]["json"] == {"chat_id": "⟦ID1⟧", "all": "⟦ID1⟧", "n": 2}


def test_what_was_derived_from_a_secret_is_hidden(published):
    logprobs = {"content": [{"token": "sk", "bytes": [115, 107]}]}
    reply = {"choices": [{"message": {"content": KEY}, "logprobs": logprobs}], "tokens": [9341, 2]}
    headers = ("Content-Length", "77123"), ("ETag", '"5d41402abc"')
    folder = published(
        as_facts(Provenance(scripts={"agent.py": "ab" * 32})),
        *call("/v1/chat/completions", {"messages": []}, reply, headers=headers),
        *call("/unknown", b"", reply),
    )
    text = all_text(folder)
    assert not [
        x for x in ("77123", "5d41402abc", "115", "9341", "abab") if re.search(rf"\b{x}", text)
    ]


def test_pictures_are_hidden_unless_asked_for(published):
    entries = [*call("/shot", {"data": PNG}), *call("/file", b"", base64.b64decode(PNG))]
    hidden = all_text(published(*entries))
    assert PNG[20:40] not in hidden
    assert "PNG\\r" not in hidden
    [run] = open_bundle_runs(published(*entries, off=("BINARY",)))
    assert base64.b64decode(PNG) in [entry.body for entry in run.entries()]


def test_a_kept_file_is_hidden_after_all_if_it_holds_a_secret(published):
    folder = published(*call("/file.gz", b"", gzip.compress(KEY.encode())), off=("BINARY",))
    [chunk] = [entry for entry in records(folder, "entries") if entry["type"] == "chunk"]
    assert chunk["bytes"].endswith(",⟦KEY1⟧")


def test_this_machines_home_and_name_are_hidden(published, monkeypatch):
    monkeypatch.setattr(sockets, "gethostname", lambda: "annas-laptop.local")
    folder = published(*chat(f"{Path.home()}/notes on annas-laptop"))
    assert records(folder)[0]["messages"][0]["text"] == "⟦HOME1⟧/notes on ⟦HOST1⟧"


def test_a_page_cannot_forge_a_hole(published):
    folder = published(*call("/page", b"", "mail ⟦EMAIL1⟧ or ann@shop.test"))
    assert (folder / "runs/1/entries.jsonl").read_text().count("⟦EMAIL1⟧") == 1
    [chunk] = [entry for entry in open_bundle_runs(folder)[0].entries() if isinstance(entry, Chunk)]
    assert chunk.body.decode() == "mail ⟦EMAIL1⟧ or EMAIL1"


def test_an_imports_source_file_is_never_published(published):
    folder = published(Facts(topic="source", body=b'"the whole private log"'), *chat("hello"))
    assert "private log" not in all_text(folder)


def test_a_policy_adds_patterns_fields_and_exceptions(published):
    request = {"user": {"street": "9 Elm Row", "age": 41}, "shop": {"age": 3}}
    folder = published(
        *call("/order", request),
        *chat("Send ORD-77120934 to 9 Elm Row. Ask help@shop.test or ann@home.test."),
        patterns=(r"ORD-(\d+)",),
        fields=("street", "user.age"),
        keep=("*@shop.test",),
    )
    shown = records(folder, "entries")[0]["json"]
    assert shown == {"user": {"street": "⟦FIELD1⟧", "age": "⟦FIELD2⟧"}, "shop": {"age": 3}}
    prompt = records(folder)[1]["messages"][0]["text"]
    assert prompt == "Send ORD-⟦PATTERN1⟧ to ⟦FIELD1⟧. Ask help@shop.test or ⟦EMAIL1⟧."


def test_a_whole_host_is_hidden_and_so_is_what_later_prompts_repeat_of_it(published):
    history, entries = [], []
    for host, page in [("shop", "Ferry tickets"), ("mail.bank", "Balance 912"), ("shop", "Basket")]:
        history.append({"role": "user", "content": f"You see:\n{page}"})
        entries += [
            to_entry(Snapshot(url=f"https://{host}.test/a", text=page)),
            *chat(list(history)),
        ]
    folder = published(*entries, hosts=("bank.test",))
    text = all_text(folder)
    assert "Balance" not in text
    assert "bank" not in text
    steps = list(open_bundle_runs(folder)[0].steps())
    assert [step.snapshots[0].text for step in steps] == ["Ferry tickets", "⟦SITE1⟧", "Basket"]
    assert steps[2].prompt.messages[0].text == "You see:\nFerry tickets"


def test_a_value_that_a_tag_cuts_stops_publishing_until_its_parts_are_hidden(stored, cli):
    stored(*chat("<p>Signed in as <b>Marjorie</b>\n  Okonkwo</p>"))
    said = cli("publish", "last", "--out", "out", "--hide", "Marjorie Okonkwo", code=1).stderr
    assert "--hide its parts" in " ".join(said.split()) and not (cli.folder / "out").exists()
    parts = "--hide", "Marjorie", "--hide", "Okonkwo"
    cli("publish", "last", "--out", "out", "--hide", "Marjorie Okonkwo", *parts)
    assert "Okonkwo" not in all_text(cli.folder / "out")
