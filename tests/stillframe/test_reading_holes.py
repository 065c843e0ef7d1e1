"""Every reader shows a bundle's holes, and none takes their labels for facts."""

import io
import json
from hashlib import sha256

import pytest
from msgspec.structs import replace

from stillframe import Policy, audit, diff, export, grep, publish, retest, verify
from stillframe._core.evidence.bundle.redacted_records import record_to_event
from stillframe._core.evidence.bundle.run import open_bundle_runs
from stillframe._core.evidence.datamodel.describe import full_text, headline
from stillframe._core.evidence.datamodel.entries import Facts, Output
from stillframe._core.evidence.datamodel.events import (
    Effect,
    Element,
    Prompt,
    Response,
    Snapshot,
    Tool,
    ToolCall,
    Turn,
    to_entry,
)
from stillframe._core.evidence.seal.hidden_values import are_equal
from stillframe._core.replay.differences import compare_leaves
from stillframe.tui.pane_content import build_panes
from stillframe.tui.step_view import StepView
from tests.fixtures.bundles import chat, edit, fresh_derived
from tests.fixtures.long_runs import long_chat, page
from tests.fixtures.retest import chat as completion

BUY, SEND = (
    Element(id=id, role="button", name=name) for id, name in [("a1", "Buy"), ("a2", "Send")]
)
NOTE = Element(id="a3", role="textbox", name="Note")


def shop(text="price: £18.40"):
    return Snapshot(how="tree", url="http://shop.test/", text=text, elements=(BUY, SEND, NOTE))


def typing(chosen, typed):
    call = ToolCall(name="type", arguments={"target": "a3", "text": chosen})
    turns = Turn(role="system", text="Be brief"), Turn(role="user", text='a3: textbox "Note"')
    return [
        shop(),
        Prompt(messages=turns, tools=(Tool(name="type"),), settings={"seed": 7}),
        Response(tool_calls=(call,), input_tokens=911, output_tokens=2),
        Effect(action="type", element=NOTE, value=typed),
    ]


def entries(events):
    return [it if isinstance(it, Output) else to_entry(it) for it in events]


def merge_labels(folder):
    """What a publisher is free to do: give two hidden values one label."""
    for path in folder.glob("runs/1/e*.jsonl"):
        path.write_text(path.read_text("utf-8").replace("⟦SECRET2", "⟦SECRET1"), "utf-8")
    manifest = json.loads((folder / "bundle.json").read_text())
    manifest["hidden"]["SECRET1"] += manifest["hidden"].pop("SECRET2")
    (folder / "bundle.json").write_text(json.dumps(manifest, indent=1) + "\n")
    fresh_derived(folder)
    assert verify(folder).ok
    return folder


@pytest.mark.parametrize(
    "field",
    ["messages", "tools", "settings", "input_tokens", "tool_calls", "elements", "element", "text"],
)
def test_a_hidden_field_is_a_hole_in_every_reader(published, field):
    folder = published(*entries(typing("hello", "hello")), fields=(field,))
    [run] = open_bundle_runs(folder)
    lines = "\n".join(map(headline, run.events()))
    assert "⟦FIELD1⟧" in lines
    assert "0 messages" not in lines and "(1 message" not in lines and "1 element" not in lines
    [step] = run.steps()
    panes = build_panes(StepView(step, lambda: step, range(0), None, None, None, None))
    assert any("⟦FIELD1⟧" in pane.document.text for pane in panes.values())
    assert grep("⟦FIELD1⟧", folder)
    for format in "jsonl", "atif" if field != "text" else "jsonl":
        export(folder, format=format, out=(out := io.StringIO()))
        assert "⟦FIELD1⟧" in out.getvalue()
    assert field == "input_tokens" or not diff(folder, folder).ok


def test_a_hidden_system_turn_is_in_the_summary_of_a_run(published, cli):
    folder = published(*entries(typing("a", "a")), hide=("Be brief",))
    assert "hidden: messages[0].text ⟦SECRET1⟧" in cli("show", folder).stdout


def test_a_hole_over_a_key_does_not_drop_its_value_silently():
    record = {"kind": "prompt", "step": 1, "messages": [{"role": "user", "⟦FIELD1⟧": "Cheat"}]}
    assert "⟦FIELD1⟧" in full_text(record_to_event(record))
    assert "⟦FIELD1⟧" in headline(record_to_event({"kind": "prompt", "⟦FIELD1⟧": []}))


def test_traffic_and_output_show_holes_and_not_placeholders(published, cli):
    output = Output(stream="stdout", body=b"Sent to Ann Lee\n")
    folder = published(*chat("Write to Ann Lee"), output, hide=("Ann Lee",))
    assert "Sent to ⟦SECRET1⟧" in cli("show", folder).stdout
    assert "Write to ⟦SECRET1⟧" in cli("show", folder, "--raw").stdout
    export(folder, format="har", out=(out := io.StringIO()))
    assert "Write to ⟦SECRET1⟧" in out.getvalue()
    assert "its bundle has holes" in cli("grep", "Ann Lee", folder, code=1).stderr


@pytest.mark.parametrize("report", ["price: £9.99", "It is £9.99 today"])
def test_a_fact_under_the_label_of_the_page_cannot_be_checked(published, report):
    events = entries([shop(), Output(stream="stdout", body=f"{report}\n".encode())])
    assert audit(published(*events)).answers["story"] == "fails"
    result = audit(merge_labels(published(*events, hide=("£18.40", "£9.99"))))
    assert result.tallies["reported"].verdict == result.answers["story"] == "cannot be checked"
    assert any("Holes kept" in remark.message for remark in result.remarks)


def sending(*texts):
    sends = (
        [Effect(action="type", element=NOTE, value=it), Effect(action="click", element=SEND)]
        for it in texts
    )
    return [event for pair in sends for event in pair]


@pytest.mark.parametrize(
    ("check", "events"),
    [
        ("done", typing("first words", "other words")),
        ("sent", sending("first words", "other words")),
        ("reply", [*sending("first words"), Output(stream="stdout", body=b"reply: other words\n")]),
        (
            "loop",
            [Effect(action="navigate", value=f"{it} words") for it in ["first", "other", "other"]],
        ),
        (
            "no_change",
            [
                e
                for it in ["first", "other"] * 2
                for e in (shop(f"{it} words"), Effect(action="click", element=BUY))
            ],
        ),
    ],
)
def test_no_check_depends_on_the_labels(published, check, events):
    alike = [replace(it, body=it.body.replace(b"other", b"first")) for it in entries(events)]
    apart, together = (
        audit(published(*run, hide=("first words", "other words"))).tallies[check]
        for run in (entries(events), alike)
    )
    assert apart == together
    assert apart.unchecked and not apart.failed


def test_diff_compares_what_is_shown_and_not_the_labels(published):
    one, other, third = (
        published(*entries(typing(text, text)), hide=("Ann Lee", "Bob Ray"))
        for text in ("to Ann Lee", "to Bob Ray", "not for Bob Ray")
    )
    [step] = diff(one, other).by_step
    assert step.not_compared and step.holes == {"decision": ["⟦SECRET1⟧"]} and not step.differences
    assert diff(one, third).first_difference == 1


@pytest.mark.parametrize(
    ("first", "second", "result"),
    [
        ("to ⟦ID1⟧ now", "to ⟦ID1⟧ now", None),
        ("to ⟦ID1⟧ now", "to ⟦ID2⟧ ⟦KEY1⟧ now", None),
        ("to 17 now", "to ⟦ID1⟧ now", None),
        ("to ⟦ID1⟧ now", "to ⟦ID1⟧ later", False),
        ("a ⟦ID1⟧ yes ⟦ID2⟧ z", "a ⟦ID1⟧ no ⟦ID2⟧ z", False),
        ("⟦⟧ID1⟧", "⟦⟧ID1⟧", True),
    ],
)
def test_texts_with_holes_are_never_known_to_be_equal(first, second, result):
    assert are_equal(first, second) is result


def test_a_folder_with_the_name_of_a_stored_run_is_not_passed_over(cli, stored):
    stored(*chat("hello"), name="run")
    root = cli.json("publish", "run", "--out", "run")["root"]
    assert "both were checked" in cli("verify", "run", "--expect", root).stdout
    edit(cli.folder / "run/runs/1/events.jsonl", "hello", "later")
    assert cli.json("verify", "run", code=1)["of"] == "bundle"
    assert "does not verify" in cli("audit", "run", code=1).stdout
    assert "give ./run" in cli("show", "run").stderr


def test_grep_says_that_it_could_not_read_all_of_a_damaged_run(cli, stored):
    run = stored(*long_chat(2), name="hurt")
    run.blobs.loose_path(sha256(page(2).encode()).digest()).unlink()
    said = cli("grep", "no such words", code=1).stderr
    assert "part of it is damaged" in said and "No run has" not in said


def test_differences_come_in_the_order_of_the_value():
    first = dict.fromkeys("zyxwvuts", 1)
    second = {**dict.fromkeys("stuvw", 2), "x": "1", "b": 1, "a": 1}
    assert "".join(it.path for it in compare_leaves(first, second)) == "zyxwvutsab"


def test_a_retest_does_not_agree_with_a_label(published, scripted_model, store):
    answer = '{"action": "type", "target": "a3", "text": "%s"}'
    folder = published(*chat('a3: textbox "Note"', answer % "Ann Lee"), hide=("Ann Lee",))
    model = scripted_model(lambda _: completion(answer % "⟦SECRET1⟧"))
    [row] = retest(folder, models=[f"{model.url}#echo"], store=store).models
    assert (row.agreed, row.not_compared) == (0, 1)


def test_hidden_facts_and_keys_are_no_error_and_no_difference(stored, store, tmp_path):
    reading = Facts.of("telemetry", {"battery": 80})
    stored(reading, *entries(typing("a", "a")), name="run")
    policy = Policy(fields=("json",), hide=("target",))
    folder = publish("run", out=tmp_path / "public", policy=policy, store=store).folder
    assert audit(folder).ok
    assert not any(step.differences for step in diff(folder, "run", store=store).by_step)
