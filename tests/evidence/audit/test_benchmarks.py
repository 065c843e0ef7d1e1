"""What a reviewer of a published benchmark wants found. The judge here is scripted."""

import io
import json
import sys

import pytest

from stillframe import Policy, attempt_of, audit, diff_series, import_files, publish, record_command
from stillframe._core.evidence.analysis.paired_series import mcnemar_exact
from stillframe._core.evidence.base.errors import BadInput
from tests.fixtures.importing import PNG
from tests.fixtures.pictures import as_file, drawn
from tests.fixtures.result_sets import kinds, result
from tests.fixtures.retest import chat

PAGES_MAP = (
    'steps = "steps"\n[run]\npassed = "ok"\nanswer = "answer"\n'
    '[[event]]\nkind = "snapshot"\ntext = "page"\n[[event]]\nkind = "effect"\naction = "do"\n'
)


def write_results(tree, *results, folder="r"):
    tree({f"{folder}/run-{n}/result.json": fields for n, fields in enumerate(results)})


def test_the_known_faults_of_the_published_sets_are_found(samples):
    def found(name, kind):
        findings = audit(samples / "sets" / name).findings
        return [finding.task_id[:8] for finding in findings if finding.kind == kind]

    assert found("abp", "copy") == ["b69eb4de"]
    assert found("browser-use", "gave_up") == ["85b284c1"]
    assert found("webarena-verified", "denied") == ["107"]


@pytest.mark.parametrize(
    ("fields", "kind"),
    [
        ({"final_result_response": " "}, "no_answer"),
        ({"final_result_response": "Sadly, this **task cannot be completed**."}, "gave_up"),
        ({"final_result_response": "I was unable to find the shop."}, "gave_up"),
        ({"final_result_response": "I couldn't find a filter, so I sorted. It is £3."}, None),
        ({"final_result_response": "Returns cannot be completed online."}, None),
        ({"final_result_response": "Guests cannot complete the request form."}, None),
        ({"final_result_response": "", "task": "Log in and post a review of the soup."}, None),
        ({"final_result_response": "", "task": "Log in, and list my orders."}, "no_answer"),
        ({"action_history": []}, "no_action"),
        ({"action_history": ["Click at (5, 5)"] * 6}, "loop"),
        ({"action_history": ["Navigate to https://a.test/", "Click at (5, 5)"] * 3}, "loop"),
        ({"action_history": ["Scroll (delta_y=500)"] * 9 + ["Press Tab"] * 9}, None),
        ({"action_history": ["Open about:blank"] * 6}, None),
        ({"action_history": ["<a>Next</a> -> CLICK"] * 9}, None),
        (
            {
                "action_history": [
                    "Navigate to https://huggingface.co/datasets/osunlp/Online-Mind2Web"
                ]
            },
            "answer_key",
        ),
        ({"action_history": ["Navigate to https://huggingface.co/datasets/squad"]}, None),
        (
            {"judge": {"score": 0}, "final_result_response": "Task completed successfully!"},
            "denied",
        ),
        (
            {"judge": {"score": 0}, "final_result_response": "Done! However, it is not on sale."},
            None,
        ),
    ],
)
def test_a_verdict_that_does_not_fit_its_run_is_found(tree, fields, kind):
    write_results(tree, result("a", **fields))
    assert kinds(audit("r")) == ({kind: 1} if kind else {})


def test_screenshots_tell_a_loop_from_turning_pages(tree):
    write_results(tree, *(result(name, actions=["Click at (5, 5)"] * 7) for name in "ab"))
    tree({f"r/run-0/trajectory/{n}.png": PNG for n in range(8)})
    tree({f"r/run-1/trajectory/{n}.png": PNG + bytes(n) for n in range(8)})
    findings = audit("r", ocr=False).findings
    assert {(it.task_id, it.kind) for it in findings} == {("a", "loop"), ("a", "no_change")}


def test_a_copy_under_another_tasks_id_is_found(tree):
    actions = ["Click at (1, 1)", "Click at (2, 2)", "Click at (3, 3)"]
    same = {"actions": actions, "final_result_response": "It is £3."}
    write_results(
        tree, result("a", **same), result("b", **same), result("a", thoughts=[""], **same)
    )
    report = audit("r")
    assert (report.run_count, [finding.task_id for finding in report.findings]) == (3, ["b"])


def test_a_time_is_read_or_named(tree):
    rows = [{"ok": True, "seconds": value} for value in ("~120", "12.5", -1, 7.5)]
    tree({"t.json": rows})
    report = audit("t.json", passed="ok")
    assert (report.figures.seconds.min, report.figures.seconds.max) == (7.5, 12.5)
    assert [(finding.run, finding.kind) for finding in report.findings] == [("t/3", "time")]
    assert any('"~120"' in remark.message for remark in report.remarks)


def test_two_records_on_one_line_have_their_own_places(tree):
    record = json.dumps({"seq": 1, "ok": True})
    tree({"t.json": record + record, "map.toml": '[run]\npassed = "ok"\n'})
    [finding] = audit("t.json", map="map.toml").findings
    assert finding.place == f"line 1, column {len(record) + 1}"
    assert finding.message.endswith("duplicate of line 1.")


@pytest.mark.parametrize(
    ("answer", "story"),
    [
        ("The Blue Kettle costs 23.40 and has 1,250 reviews.", "holds"),
        ("The Blue Kettle has 4,871 reviews.", "fails"),
        ("It is sold by Marlow Trading.", "fails"),
        ('Its title is "Crimson Samovar Deluxe".', "fails"),
        ("Two of them cost 46.80 in total.", "cannot be checked"),
        ("It is a very good one, and it boils fast.", "cannot be checked"),
        ("The Blue Kettle has 7 reviews.", "cannot be checked"),
        ("Paris", "cannot be checked"),
        ("Title: Blue Kettle (the one that I would buy)", "cannot be checked"),
        ("Title: Crimson Samovar Deluxe (the one that I would buy)", "fails"),
        ("Price: £23.40 (1,999 reviews)", "fails"),
        ("## Notes on Recent Findings", "cannot be checked"),
        ("The next page gave a 404 error.", "cannot be checked"),
        ('I saw no "out of stock" notice.', "cannot be checked"),
        ('In translation it is "Bouilloire bleue".', "cannot be checked"),
    ],
)
def test_a_story_holds_only_if_its_answer_was_found_on_a_page(tree, answer, story):
    steps = [{"page": "Blue Kettle £23.40, 1250 reviews", "do": "scroll"}]
    tree({"t.json": {"ok": True, "answer": answer, "steps": steps}, "map.toml": PAGES_MAP})
    assert audit("t.json", map="map.toml").answers["story"] == story


def test_an_answer_says_how_much_it_rests_on(tree, cli, store):
    run = {"ok": True, "answer": "It costs 23.40 now.", "steps": [{"do": "scroll"}]}
    seen = run | {"steps": [{"page": "£23.40", "do": "scroll"}]}
    tree({"t.json": [run, seen, run], "map.toml": PAGES_MAP})
    said = cli("audit", "t.json", "--map", "map.toml").stdout
    assert "Holds for 1 of 3 runs; 2 have no pages." in said

    write_results(tree, result("a"))
    import_files("r", name="stored", store=store)
    assert set(audit("stored", store=store).answers.values()) == {"cannot be checked"}


def test_screenshots_count_as_pages(tree):
    pytest.importorskip("rapidocr")
    from PIL import Image, ImageDraw

    picture, file = Image.new("RGB", (420, 80), "white"), io.BytesIO()
    ImageDraw.Draw(picture).text((10, 20), "Kettle: 1250 reviews", fill="black", font_size=30)
    picture.save(file, "PNG")
    answers = "It has 1,250 reviews.", "It has 4,871 reviews."
    write_results(tree, *(result(it[7], final_result_response=it) for it in answers))
    tree({f"r/run-{n}/trajectory/1.png": file.getvalue() for n in (0, 1)})
    story = audit("r").coverage["story"]
    assert (story.held, story.failed) == (1, 1)
    assert audit("r", ocr=False).answers["story"] == "cannot be checked"


def test_a_fact_may_be_under_a_cover(tree, store):
    pytest.importorskip("rapidocr")
    write_results(tree, result("a", final_result_response="It has 4,871 reviews."))
    tree({"r/run-0/trajectory/1.png": as_file(drawn("Kettle, in stock", "1250 reviews"))})
    import_files("r", name="stored", store=store)
    stories = []
    for name, cover in ("whole", ()), ("covered", ("BINARY1:0,34,200,20",)):
        publish("stored", out=name, policy=Policy(pictures=True, cover=cover), store=store)
        stories.append(audit(f"./{name}").answers["story"])
    assert stories == ["fails", "cannot be checked"]


def test_the_interval_is_clustered_by_task(tree):
    rows = [f"task {n},{n < 4}" for n in range(8) for _ in range(10)]
    tree({"tasks.csv": "\n".join(["task,ok", *rows]), "flat.csv": "\n".join(["note,ok", *rows])})
    clustered, flat = (audit(name, passed="ok").figures.rate for name in ("tasks.csv", "flat.csv"))
    assert clustered.trials == flat.trials == 80
    assert clustered.high - clustered.low > 2 * (flat.high - flat.low)


@pytest.mark.parametrize(
    ("name", "write"),
    [
        ("l.json", lambda rows: [{"task_id": id, "confirmed_task": text} for id, text in rows]),
        ("l.json", lambda rows: {"tasks": [{"id": id, "intent": text} for id, text in rows]}),
        ("l.json", dict),
        (
            "l.csv",
            lambda rows: "\ufeffTasks\r\nID;Task\r\n" + "".join(f"{a};{b}\r\n" for a, b in rows),
        ),
    ],
)
def test_tasks_are_compared_with_the_list(tree, name, write):
    tree({name: write([(id, f"Find the price of {id}.") for id in "abcd"])})
    runs = (
        result("a"),
        result("b", task="Find b."),
        result("c", "failure"),
        result("c"),
        result("x"),
    )
    write_results(tree, *runs)
    tasks = audit("r", tasks=name).tasks
    assert (tasks.missing, tasks.added, tasks.repeated, tasks.reworded) == (
        ["d"],
        ["x"],
        ["c"],
        ["b"],
    )


def test_the_same_number_of_tries_at_every_task_is_no_finding(tree):
    tree({"tasks.txt": "a\nb\n", "r.csv": "task_id,ok\na,1\na,0\nb,1\nb,1\n"})
    report = audit("r.csv", passed="ok", tasks="tasks.txt")
    assert (report.tasks.repeated, kinds(report)) == (["a", "b"], {})
    tree({"r.csv": "task_id,ok\na,0\na,1\nb,1\n"})
    assert kinds(audit("r.csv", passed="ok", tasks="tasks.txt")) == {"repeated_task": 1}


def test_another_encoding_of_an_accent_is_no_rewording(tree):
    tree({"tasks.csv": "id,task\na,Find a cafe\u0301\n", "r.csv": "id,task,ok\na,Find a café,1\n"})
    assert audit("r.csv", passed="ok", tasks="tasks.csv").tasks.reworded == []


def test_publishing_an_import_does_not_make_its_record_whole(tree, store, cli):
    write_results(tree, result("a"), result("b"))
    import_files("r", store=store)
    cli("publish", "r", "--out", "bundle")
    assert audit("bundle").answers["whole"] == "cannot be checked"


def test_a_later_try_with_no_earlier_one_is_found(tree):
    tree({"t.csv": "task_id,attempt,ok\na,1,yes\nb,3,yes\nc,1,no\nc,2,yes\n"})
    [finding] = audit("t.csv", passed="ok").findings
    assert (finding.task_id, finding.kind) == ("b", "best_of")


@pytest.mark.parametrize(
    ("claim", "explanation", "left_out"),
    [
        ("4/8", None, []),
        ("50%", None, []),
        ("0.5", None, []),
        ("57.1%", "unjudged runs do not count", [8]),
        ("4/6", "each task's best attempt", [1, 3]),
        ("80%", "whose level is 'hard' do not count", [1, 7, 8]),
        ("3/4", "3 of the 4 runs that did not pass and 1 of the 4 that passed", []),
        ("100%", "4 of the 4 runs that did not pass", [8, 1, 3, 7]),
        ("5/8", "No choice among these 8 runs", []),
    ],
)
def test_a_claim_follows_or_says_what_must_be_left_out(tree, claim, explanation, left_out):
    rows = (
        "a,hard,no a,easy,yes b,easy,no b,easy,yes c,easy,yes d,easy,yes e,hard,no f,hard,timeout"
    )
    tree({"t.csv": "task,level,ok\n" + rows.replace(" ", "\n")})
    report = audit("t.csv", passed="ok", claim=claim)
    [checked] = report.claims
    assert (report.ok, checked.verdict) == ((False, "fails") if explanation else (True, "holds"))
    assert (explanation or "") in checked.explanation
    assert checked.left_out == [f"t/{row}" for row in left_out]


@pytest.mark.parametrize("claim", ["9/8", "101%", "1/0", "most", "1"])
def test_a_claim_that_is_no_rate_is_refused(claim):
    with pytest.raises(BadInput, match="258/285"):
        audit("anything", claim=claim)


def test_two_series_are_paired_by_task(tree, cli):
    verdicts = ["yes,yes"] * 3 + ["yes,no"] * 7 + ["no,timeout"]
    rows = [f"t{n},{pair}" for n, pair in enumerate(verdicts)]
    tree({"t.csv": "\n".join(["task_id,mine,theirs", *rows])})
    tree({"u.csv": "\n".join(["task_id,mine,theirs", *rows[::-1], "extra,yes,yes"])})
    paired = cli.json("diff", "t.csv", "u.csv", "--passed", "mine", "--passed", "theirs", code=1)
    assert [paired[key] for key in ("both", "only_first", "only_second", "neither")] == [3, 7, 0, 1]
    assert (paired["p"], paired["unpaired_second"]) == (2 / 2**7, ["extra"])
    assert diff_series("t.csv", "t.csv", passed="mine").ok
    assert mcnemar_exact(6, 34) == pytest.approx(8.3646e-06, rel=1e-4)
    assert mcnemar_exact(0, 0) == mcnemar_exact(700, 700) == 1


def test_a_recorded_run_has_its_task_and_answer(store):
    command = [sys.executable, "-c", "print('thinking'); print('It is 23.40')"]
    runs = record_command(command, task="Find the price.", repeat=2, store=store).runs
    first, second = map(attempt_of, runs)
    assert (first.task, first.answer) == ("Find the price.", "It is 23.40")
    assert first.task_id and first.task_id == second.task_id


def test_a_second_opinion_is_stored_and_changes_no_verdict(tree, store, scripted_model):
    def judge(body):
        asked = body["messages"][-1]["content"]
        assert "success" not in asked and "Step 1: did: navigate" in asked
        opinion = {"verdict": "fail", "steps": [1, 99], "reason": "No price."}
        return chat("Hm." if "price of c" in asked else json.dumps(opinion))

    write_results(tree, result("a"), result("b", "failure"), result("c"))
    report = audit("r", judge=f"{scripted_model(judge).url}#small", store=store)
    opinion = report.second_opinion
    assert (report.passed, report.ok) == (2, True)
    assert (opinion.agrees, opinion.disagrees, opinion.errors) == (1, 1, 1)
    assert (opinion.label, opinion.runs[0].steps) == ("model-labelled", [1])
    assert [run.summary.passed for run in store.find("r@judge-small")] == [None] * 3


def test_a_judge_that_never_answers_is_an_error(tree, store, scripted_model):
    write_results(tree, result("a"))
    stopped = scripted_model()
    stopped.stop()
    with pytest.raises(BadInput, match="The judge gave no answer"):
        audit("r", judge=f"{stopped.url}#small", store=store)
