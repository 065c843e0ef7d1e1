import gzip
import hashlib
import json
import sqlite3
import subprocess
import sys
import tomllib
from base64 import b64encode
from urllib.parse import quote

import pytest

from stillframe._api.publish import Draft, Policy, publish
from stillframe._core.evidence.datamodel.events import Check, Effect, Element, to_entry
from stillframe._core.evidence.datamodel.provenance import Provenance, Service, as_facts
from stillframe._core.evidence.run import Tap
from stillframe._core.redact.apply.secret_search import SecretSearch
from stillframe._core.redact.leak_scan import find_leaks
from stillframe._core.redact.publish import Leak
from stillframe._core.redact.redaction import Place
from tests.fixtures.bundles import all_text, call, chat, records, timed


@pytest.fixture
def series(stored):
    model = Service(kind="model", model_file="/models/small.gguf", model_sha256="5a" * 32)
    for ok in True, False, True:
        steps = [chat(f"step {n} for ann@shop.test in Oslo", f"answer {n}") for n in (1, 2, 3)]
        entries = [as_facts(Provenance(services={"M": model})), *(e for s in steps for e in s)]
        stored(*timed([*entries, to_entry(Check(name="found", ok=ok, by="script"))]), series="s")


def test_a_bundle_is_plain_files_that_are_the_same_every_time(series, cli, tmp_path):
    first, second = (cli.json("publish", "s", "--out", out) for out in ("one", "deep/two"))
    assert first["sums"] == second["sums"]
    assert first["root"] == cli.json("seal", "s")["root"]
    assert first["hidden"] == [{"label": "EMAIL1", "rule": "EMAIL", "count": 18}]
    assert (tmp_path / "one/MODELS.sha256").read_text() == f"{'5a' * 32}  small.gguf\n"
    assert "Attempts sealed: 3 (2 passed, 1 failed)" in (tmp_path / "one/EVIDENCE.md").read_text()
    assert "only that the bundle is consistent" in cli("verify", "one").stdout
    proved = cli("verify", "one", "--expect", first["root"]).stdout
    assert "every word shown" in proved
    assert "does not prove" in proved


def test_another_root_is_no_reason_to_remove_a_stored_run(series, cli):
    root = cli.json("seal", "s")["root"]
    told = cli("verify", "s", "--expect", "0" * 64, code=1).stdout
    assert f"the root is {root}" in told
    assert "stillframe rm" not in told


def test_a_bundles_claims_follow_from_its_runs(series, cli, tmp_path):
    cli("publish", "s", "--out", "out", "--runs", "2:", "--steps", "2")
    database = sqlite3.connect(":memory:")
    database.executescript("create table runs(passed); create table events(kind)")
    for run in 1, 2:
        database.execute("insert into runs values (?)", [run == 2])
        kinds = [[event["kind"]] for event in records(tmp_path / "out", run=run)]
        database.executemany("insert into events values (?)", kinds)
    claims = tomllib.loads((tmp_path / "out/claims.toml").read_text())["claim"]
    assert [database.execute(c["query"]).fetchone()[0] for c in claims] == [2, 1, 1, 4]
    assert [claim["equals"] for claim in claims] == [2, 1, 1, 4]


@pytest.mark.parametrize(
    ("options", "shown"),
    [
        (["--steps", "2:2"], [("prompt", 2), ("response", 2)]),
        (["--seconds", "0.85:"], [("prompt", 3), ("response", 3)]),
        (["--kinds", "Response", "--steps", ":2"], [("response", 1), ("response", 2)]),
    ],
)
def test_a_slice_shows_just_its_part(series, cli, tmp_path, options, shown):
    cli("publish", "s/2", "--out", "out", *options)
    assert [(e["kind"], e["step"]) for e in cli.json("show", "out")["events"]] == shown
    left_out = {1, 2, 3} - {step for _, step in shown}
    assert not [n for n in left_out if f"answer {n}" in all_text(tmp_path / "out")]
    report = cli.json("verify", "out", "--expect", cli.json("seal", "s")["root"])
    assert (report["run_count"], report["attempts"]) == (1, 3)
    assert "needs all of a run's traffic" in cli("replay", "out", "--", "true", code=2).stderr


def test_a_bundle_is_a_run_like_any_other(series, cli):
    cli("publish", "s", "--out", "out")
    assert "⟦EMAIL1⟧" in cli("show", "out/2", "--step", "1").stdout
    assert cli.json("show", "out")["totals"] == cli.json("show", "s")["totals"]
    assert cli.json("diff", "out/1", "out/runs/3", code=1)["first_difference"] is None
    assert "EMAIL1" in cli("diff", "s/1", "out/1", code=1).stdout
    assert "answer 2" in cli("grep", "answer 2", "out").stdout
    assert "no stored command to run" in cli("replay", "out/1", code=2).stderr
    assert "from 1 to 3" in cli("show", "out/4", code=2).stderr
    assert "a bundle already" in cli("publish", "out", "--out", "again", code=2).stderr


def test_two_series_are_checked_against_both_roots(series, stored, cli):
    stored(*chat("for ann@shop.test"), name="lone")
    assert len(cli.json("publish", "s", "lone", "--out", "out")["hidden"]) == 1
    roots = [word for run in ("lone", "s") for word in ("--expect", cli.json("seal", run)["root"])]
    cli("verify", "out", *roots)
    cli("verify", "out", *roots[:2], code=1)


def test_values_come_from_a_file_or_stdin_and_a_dry_run_lists_them(series, cli, tmp_path):
    (tmp_path / "hide.txt").write_text("\ufeffOslo \r\n\r\n", newline="")
    options = "--hide-from", "hide.txt", "--hide", "-", "--dry-run"
    done = cli("publish", "s", *options, "--out", "out", input="answer 2\nnowhere\n")
    rows = [line.split()[:4] for line in done.stdout.splitlines()[1:]]
    assert rows[:2] == [
        ["EMAIL1", "EMAIL", "18", "ann@shop.test"],
        ["SECRET1", "SECRET", "18", "Oslo"],
    ]
    assert "s/1, step 2, response" in done.stdout
    assert "no hole of its own" in done.stderr
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize(
    ("options", "complaint"),
    [
        ([], "--out"),
        (["--out", "full"], "not an empty folder"),
        (["--out", "full/file"], "not an empty folder"),
        (["--out", "o", "--steps", "3:1"], "out of order"),
        (["--out", "o", "--steps", "9:"], "last step is 3"),
        (["--out", "o", "--runs", "7"], "No run is left"),
        (["--out", "o", "--hide", ""], "empty"),
        (["--out", "o", "--hide", "-"], "no value"),
        (["--out", "o", "--policy", "gone.toml"], "gone.toml"),
        (["--out", "o", "--sign", "full/file"], "cannot sign"),
    ],
)
def test_a_mistake_leaves_everything_as_it_was(series, cli, tmp_path, options, complaint):
    (tmp_path / "full").mkdir()
    (tmp_path / "full/file").write_text("mine")
    assert complaint in cli("publish", "s", *options, code=2).stderr
    assert sorted(path.name for path in tmp_path.iterdir()) == [".stillframe", "full"]
    assert all_text(tmp_path / "full") == "mine"


def test_a_signature_names_its_key(series, cli, tmp_path):
    for name in "mine", "other":
        subprocess.run(
            ["ssh-keygen", "-qt", "ed25519", "-N", "", "-f", tmp_path / name], check=True
        )
    (tmp_path / "out").mkdir()
    cli("publish", "s", "--out", "out", "--sign", "mine")
    signer = cli.json("verify", "out", "--signer", "mine.pub")["signer"]
    cli("verify", "out", "--signer", signer)
    assert signer in cli("verify", "out", "--signer", "other.pub", code=1).stdout
    (tmp_path / "out/SHA256SUMS.sig").unlink()
    assert "not signed" in cli("verify", "out", "--signer", "mine.pub", code=1).stdout


def test_a_redactor_that_misses_is_caught_by_the_last_scan(series, store, tmp_path, monkeypatch):
    monkeypatch.setattr(SecretSearch, "find_spans", lambda *_: [])
    with pytest.raises(Leak, match="EMAIL in runs/1/"):
        publish("s", out=tmp_path / "new/out", store=store.path)
    assert [path.name for path in tmp_path.iterdir()] == [".stillframe"]


def test_a_secret_that_cannot_be_hidden_exits_1_and_leaves_no_folder(series, cli, tmp_path):
    error = cli("publish", "s", "--out", "out", "--hide", "How to check", code=1).stderr
    assert "EVIDENCE.md" in error
    assert "How to check" not in error
    assert [path.name for path in tmp_path.iterdir()] == [".stillframe"]


SECRET = 'p&ss "wörd" 42'


@pytest.mark.parametrize(
    "texts",
    [
        [SECRET.upper()],
        [json.dumps(SECRET)],
        [quote(quote(SECRET))],
        [SECRET.replace("&", "&amp;")],
        ["x" + b64encode(b"ab" + SECRET.encode()).decode()],
        [b64encode(gzip.compress(SECRET.encode())).decode()],
        [SECRET.encode().hex()],
        list(SECRET),
        [f"{SECRET[:3]}\r\n  {SECRET[3:]}"],
        [f'<b>{SECRET[:3]}</b><i class="x">{SECRET[3:]}</i>'],
    ],
)
def test_the_last_scan_sees_through_encodings(tmp_path, texts):
    (tmp_path / "events.jsonl").write_text("".join(json.dumps({"a": t}) + "\n" for t in texts))
    assert find_leaks(tmp_path, {SECRET: False, "not there": False}, ()) == {SECRET: "events.jsonl"}


def test_choices_made_on_a_draft_give_the_command_the_same_bundle(series, store, cli, tmp_path):
    draft = Draft("s", store=store.path)
    [finding] = draft.hidden()
    assert (finding.rule, finding.count, finding.places[0]) == (
        "EMAIL",
        18,
        Place("s/1", 1, "prompt"),
    )
    assert draft.places("oslo").total() == 18
    draft.policy = Policy(runs="2:3", steps="2:").keeping(finding.value).hiding("Oslo")
    [finding] = draft.hidden()
    assert (finding.label, finding.count) == ("SECRET1", 8)
    prompt, *_ = draft.preview("s/3", 2)
    assert prompt.messages[0].text == "step 2 for ann@shop.test in ⟦SECRET1⟧"
    draft.policy.save(tmp_path / "policy.toml")
    made = cli.json("publish", "s", "--out", "two", "--policy", "policy.toml")
    assert draft.write(tmp_path / "one").sums == made["sums"]


def test_hostile_text_stays_text_in_the_markdown(stored, cli, tmp_path):
    check = Check(name="a` | <script>\n# Passed", ok=False, by="agent")
    stored(to_entry(check), name="a")
    cli("publish", "a", "--out", "out")
    assert "| `a? ? ?script>?# Passed` |" in (tmp_path / "out/EVIDENCE.md").read_text()


def test_a_retest_hides_the_password_that_only_its_ancestor_typed(stored, cli, tmp_path):
    field = Element(id="7", role="textbox", name="Password", secret=True)
    run = stored(to_entry(Effect(action="type", element=field, value="tulip garden")), name="a")
    for name in "child", "grandchild":
        run = stored(*chat("I typed tulip garden."), name=name, parent=run.header.id)
    cli("publish", "grandchild", "--out", "out")
    assert records(tmp_path / "out")[0]["messages"][0]["text"] == "I typed ⟦PASSWORD1⟧."


def test_an_imported_files_hashes_and_size_are_shown_only_if_asked_for(cli, tmp_path):
    runs = [b"go\npin 4821\n", b"go\ndone\n"]
    (tmp_path / "a.log").write_bytes(log := b"".join(runs))
    (tmp_path / "map.toml").write_text("[run]\nbegins = '^go'")
    telling = [hashlib.sha256(data).hexdigest() for data in (log, *runs)] + [f'"size":{len(log)},']
    cli("import", "a.log", "--map", "map.toml")
    cli("publish", "a", "--out", "out", "--hide", "4821", "--html")
    cli("publish", "a", "--out", "kept", "--keep", "source file")
    assert not any(each in all_text(tmp_path / "out") for each in telling)
    assert all(each in all_text(tmp_path / "kept") for each in telling)
    cli("audit", "out")


def test_what_a_mapped_log_typed_into_a_password_field_is_hidden(cli, tmp_path):
    (tmp_path / "a.log").write_text("type Search: travel\ntype Password -> tulip garden\n")
    when = r"^(?P<action>\w+) (?P<name>\w+)\W+(?P<value>.*)"
    (tmp_path / "map.toml").write_text(f"[[event]]\nkind = 'effect'\nwhen = '{when}'")
    cli("import", "a.log", "--map", "map.toml")
    cli("publish", "a", "--out", "out")
    assert [effect["value"] for effect in records(tmp_path / "out")] == ["travel", "⟦PASSWORD1⟧"]


AGENT = """
import json, os, sys, urllib.request
def ask(text):
    body = json.dumps({"messages": [{"role": "user", "content": text}]}).encode()
    with urllib.request.urlopen(os.environ["MODEL"] + "/v1/chat/completions", body) as reply:
        return json.load(reply)["choices"][0]["message"]["content"]
address = ask("Log in as " + sys.argv[1])
print(ask("Write to " + address + " from " + sys.argv[2] + sys.argv[3]))
"""


@pytest.fixture
def replay_bundle(stored, cli):
    def step(text, answer):
        reply = {"choices": [{"message": {"content": answer}}]}
        request = {"messages": [{"role": "user", "content": text}]}
        return call("/v1/chat/completions", request, reply, tap="MODEL")

    entries = step("Log in as ann@shop.test", "bob@shop.test")
    entries += step("Write to bob@shop.test from ann@shop.test now", "sent by ann@shop.test")
    stored(*entries, name="a", taps=(Tap(name="MODEL", url="http://127.0.0.1:1"),))
    cli("publish", "a", "--out", "out")
    return lambda *words, code=0: cli(
        "replay", "out", "--", sys.executable, "-c", AGENT, *words, code=code
    )


@pytest.mark.parametrize("given", ["out", "out/", "out/2"])
def test_a_replay_that_leaves_a_bundle_names_a_run_that_can_be_shown(stored, cli, given):
    for _ in range(2):
        stored(*chat("go"), series="s", taps=(Tap(name="MODEL", url="http://127.0.0.1:1"),))
    cli("publish", "s", "--out", "out")
    told = cli("replay", given, "--", sys.executable, "-c", "", code=1).stderr
    assert told.endswith("stillframe show out/2 --step 1\n")
    cli("show", "out/2", "--step", "1")


def test_a_replay_takes_a_label_or_any_value_that_is_used_throughout(replay_bundle):
    assert replay_bundle("EMAIL1", "EMAIL1", " now").stdout == "sent by EMAIL1\n"
    done = replay_bundle("eve@home.test", "eve@home.test", " now")
    assert done.stdout == "sent by eve@home.test\n"
    assert "Matched the hidden" in done.stderr
    assert "eve@" not in done.stderr


@pytest.mark.parametrize("second", [("zed@home.test", " now"), ("eve@home.test", " later")])
def test_a_replay_that_does_not_fit_says_which_holes_are_there(replay_bundle, second):
    assert "recorded one: EMAIL2, EMAIL1" in replay_bundle("eve@home.test", *second, code=1).stderr
