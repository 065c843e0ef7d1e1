import json
import pickle

import pytest

from stillframe import attempt_of, audit, grep, import_files, open_files
from stillframe._core.evidence.base.errors import BadInput
from tests.fixtures.importing import PNG, PNG_URL, events_of
from tests.fixtures.result_sets import kinds, result

LICENSE = "MIT License\n\nPermission is granted, free of charge, to pass, or fail, to anyone.\n"
HAR = {
    "log": {
        "entries": [
            {
                "startedDateTime": "2026-01-01T00:00:00Z",
                "request": {"method": "GET", "url": "https://shop.test/"},
                "response": {"status": 200},
            }
        ]
    }
}


def counts(report):
    return report.passed, report.run_count, report.unjudged


@pytest.mark.parametrize(
    ("name", "figures", "effects", "screenshots"),
    [
        ("abp", (5, 7, 2), 144, 0),
        ("browser-use", (6, 7, 0), 0, 0),
        ("webarena-verified", (1, 2, 0), 0, 0),
        ("webvoyager", (0, 2, 2), 0, 8),
    ],
)
def test_a_published_set_reads_with_no_flag(samples, store, name, figures, effects, screenshots):
    report = audit(samples / "sets" / name, ocr=False)
    assert (counts(report), sum(report.effects_by.values())) == (figures, effects)
    assert report.figures.totals.screenshots == screenshots

    import_files(samples / "sets" / name, store=store)
    stored = audit(name, store=store, ocr=False)
    assert (counts(stored), stored.summary) == (figures, report.summary)
    assert stored.figures.totals == report.figures.totals
    assert all(attempt_of(run).task_id for run in store.find(name))


def test_a_run_keeps_its_folders_name_and_grep_finds_it(samples, store):
    import_files(samples / "sets/webvoyager", samples / "sets/webarena-verified", store=store)
    [run] = store.find("webvoyager/taskCoursera--16")
    attempt = attempt_of(run)
    assert attempt.task_id == "Coursera--16"
    assert attempt.task.startswith("Identify a course") and attempt.task.endswith("teach.")
    assert attempt.answer.startswith("The course instructor")
    assert all(step.snapshots[0].image.url.startswith("data:image/png") for step in run.steps())
    assert [match.run for match in grep("Coursera--16", store=store)] == [run.reference]
    # A number would be taken for a position.
    assert attempt_of(store.find("webarena-verified/task-108")[0]).task_id == "108"


def test_what_is_no_log_is_passed_over(tree):
    tree({"r/LICENSE": LICENSE, "r/notes.txt": LICENSE, "r/tasks.json": [{"task_id": "a"}]})
    tree({"r/out/a.json": {"ok": True}, "r/out/b.json": {"ok": False}, "r/run.py": "ok = 1"})
    tree({"r/tests/c.json": {"ok": True}, "r/.git/d.json": {"ok": True}})
    report = audit("r", passed="ok")
    assert counts(report) == (1, 2, 0)
    assert any("notes.txt" in remark.message for remark in report.remarks)
    with pytest.raises(BadInput, match="No record of r/LICENSE has ok"):
        audit("r/LICENSE", passed="ok")
    with pytest.raises(BadInput, match=r"(?s)No file in r .*--passed ok"):
        audit("r")


def test_a_folder_is_one_run_with_its_verdict_screenshots_and_traffic(tree):
    for task, score in ("a", 1), ("b", 0):
        tree({f"r/{task}/answer.json": {"question": f"Find {task}", "final_answer": task}})
        tree({f"r/{task}/eval.json": {"score": score}, f"r/{task}/screenshots/1.png": PNG})
        tree({f"r/{task}/network.har": HAR})
    for field in "score", "eval.score":
        with open_files("r", passed=field) as runs:
            assert [run.summary.passed for run in runs] == [True, False]
            assert [attempt_of(run).answer for run in runs] == ["a", "b"]
            assert [it.image.url for it in events_of(runs, "snapshot")] == [PNG_URL] * 2
            assert all(run.header.taps for run in runs)


def test_an_attempt_with_no_result_stays_in_the_denominator(tree):
    tree({"r/t1/result.json": result("t1"), "r/t2/result.json": '{"task_id": "t', "r/t3": None})
    tree({"r/t4/result.json": result("t4", None), "r/plots/rate.png": PNG})
    report = audit("r")
    assert counts(report) == (1, 4, 3)
    assert report.figures.unjudged_as == {
        "an unreadable result": 1,
        "no result": 1,
        "no verdict": 1,
    }
    assert kinds(report) == {"whole": 1}

    tree({"s/a.json": {"task": "a", "ok": True}, "s/b.json": {"task": "b"}, "s/c.json": "{\n"})
    tree({"s/settings.json": {"headless": True}})
    assert counts(audit("s", passed="ok")) == (1, 3, 2)


def test_an_agentlab_study_is_read_without_its_pickles(tree, tmp_path):
    class Trap:
        def __reduce__(self):
            return (tmp_path / "unpickled").touch, ()

    episode = "study/{}2026-01-01_10-20-52_GenericAgent_on_miniwob.click-test_{}"
    first, retried, hidden = episode.format("", 1), episode.format("", 2), episode.format("_", 2)
    tree({f"{name}/exp_args.pkl": pickle.dumps(Trap()) for name in (first, retried, hidden)})
    tree(
        {
            f"{name}/summary_info.json": {"n_steps": 4, "cum_reward": 1.0}
            for name in (first, retried)
        }
    )
    with open_files("study") as runs:
        assert {attempt_of(run).task_id for run in runs} == {"miniwob.click-test"}
        assert [(run.summary.passed, run.summary.model) for run in runs].count(
            (True, "GenericAgent")
        ) == 2
    assert counts(audit("study")) == (2, 3, 1)
    assert not (tmp_path / "unpickled").exists()


def test_a_copy_counts_once_and_an_honest_repeat_twice(tree):
    tree({f"r/{name}/result.json": result("t1") for name in ("a", "b")})
    tree({"r/c/result.json": result("t2", "error_max_turns")})
    report = audit("r")
    assert (counts(report), kinds(report)) == ((1, 2, 1), {"copy": 1})

    tree({f"s/run{n}/login/result.json": {"task_id": "login", "ok": True} for n in (1, 2)})
    report = audit("s", passed="ok")
    assert (counts(report), kinds(report)) == ((2, 2, 0), {})


def test_a_summary_beside_the_results_is_no_further_attempt(tree):
    rows = [{"task_id": f"t{n}", "success": n < 2} for n in range(3)]
    tree({f"r/t{n}/result.json": row for n, row in enumerate(rows)})
    tree({"r/summary.json": {"success": 2, "total": 3}, "r/all.json": rows})
    assert counts(audit("r", passed="success")) == (2, 3, 0)


def test_a_map_reads_nested_steps_images_and_sibling_files(tree):
    steps = [{"do": "click", "on": "Buy", "shot": "/home/a/out/t1/0.png"}, {"do": "scroll"}]
    tree({"r/t1/trace.json": {"goal": "Buy it", "steps": steps}, "r/t1/0.png": PNG})
    tree({"r/t1/grade.json": {"label": "good"}, "secret.png": PNG})
    tree({"r/t2/trace.json": {"goal": "Sell", "steps": [{"do": "x", "shot": "../../secret.png"}]}})
    tree(
        {
            "map.toml": 'steps = "steps"\n[folder]\nread = ["trace.json", "grade.json"]\n'
            '[pictures]\nfiles = "none"\n[run]\ntask = "goal"\n'
            '[[verdict]]\npassed = { field = "grade.label", equals = "good" }\nby = "person"\n'
            '[[event]]\nkind = "snapshot"\nwhen = { shot = "*" }\nimage = "shot"\n'
            '[[event]]\nkind = "effect"\naction = "do"\nname = "on"\n'
        }
    )
    with open_files("r", map="map.toml") as (first, second):
        assert [(it.step, it.action) for it in events_of([first], "effect")] == [
            (1, "click"),
            (2, "scroll"),
        ]
        assert [it.image and it.image.url for it in events_of([first, second], "snapshot")] == [
            PNG_URL,
            None,
        ]
        assert [(check.ok, check.by) for check in first.summary.checks] == [(True, "person")]
        assert second.summary.passed is None


@pytest.mark.parametrize(
    ("table", "passed", "figures"),
    [
        ("task,passed\nlogin,true\nsum,false\nsearch,true\naverage,false\n", "passed", (2, 4, 0)),
        ("task,passed\nlogin,1\nsum,1\nsearch,0\naverage,0\n", "passed", (2, 4, 0)),
        ("task,passed\na,true\nb,false\nTotal,1 of 2\n", "passed", (1, 2, 0)),
        ("task,passed\na,success\nb,error_max_turns\nc,timeout\nd,odd\n", "passed", (1, 4, 3)),
        ("task,score\na,100\nb,0\nc,100\n", "score", (2, 3, 0)),
        ("task,score\na,5\nb,1\nc,\nd,4\n", "score>=4", (2, 4, 1)),
        ("task,state\na,done\nb,stuck\nc,timed out\n", "state=done", (1, 3, 1)),
        ('{"a": {"won": true, "n": 1}, "b": {"won": false, "n": 2}}', "won", (1, 2, 0)),
    ],
)
def test_every_row_with_a_verdict_is_an_attempt(tree, table, passed, figures):
    tree({"table": table})
    assert counts(audit("table", passed=passed)) == figures


@pytest.mark.parametrize("scores", [(0, 5), (1, 3, 5), (0, 1, 100), ("done", "failed")])
def test_a_scale_that_is_not_known_is_a_question(tree, scores):
    tree({f"r/t{n}/result.json": {"score": score} for n, score in enumerate(scores)})
    with pytest.raises(BadInput, match=r"not clear which values of score .* --passed 'score>?="):
        audit("r", passed="score")


def test_a_short_map_names_the_fields_of_a_table(tree):
    tree({"t.csv": "said,claim,label\nYes.,true,fail\nIt is 3.,true,pass\n"})
    tree({"map.toml": 'checked_by = "person"\n[run]\nanswer = "said"\nclaims_success = "claim"\n'})
    report = audit("t.csv", passed="label", map="map.toml")
    assert (counts(report), kinds(report)) == ((1, 2, 0), {"denied": 1})
    assert report.figures.verdicts_by == {"person": 2}


def test_a_drafted_map_says_what_it_is_unsure_of_and_reads_the_file(tree, cli):
    steps = [{"action": "click"}, {"action": "type"}]
    tree({"run.json": {"task": "Buy it", "success": False, "steps": steps}})
    draft = cli("import", "run.json", code=2).stdout
    assert draft.count("Unsure") == 3
    tree({"map.toml": draft})
    shown = cli.json("show", "run.json", "--map", "map.toml")
    assert (shown["task"], shown["passed"], shown["steps"]) == ("Buy it", False, 2)


def test_show_takes_a_folder_a_run_in_it_and_a_row(tree, cli):
    tree({f"r/{name}/result.json": result(name, None) for name in ("a", "b")})
    tree({"t.csv": "id,task,ok\n7,Log in,yes\n8,Log out,no\n"})
    assert cli("show", "r").stdout.startswith("r: 2 runs, with no outcome.")
    shown = cli.json("show", "r/b")
    assert (shown["task_id"], shown["answer"]) == ("b", "I found b.")
    assert cli.json("show", "t.csv/2", "--passed", "ok")["task"] == "Log out"


def write_tries(tree, agent="r"):
    """Two tries at each of two tasks, whose grades are the same to the byte."""
    for task in "find_shop", "find_price":
        for number in 1, 2:
            folder = f"{agent}/{task}/run{number}"
            ending = {"type": "result", "subtype": "success", "session_id": folder, "result": task}
            tree({f"{folder}/out.txt": ending | {"is_error": False, "num_turns": 1}})
            tree(
                {f"{folder}/grade.json": {"success": task == "find_shop", "why": "As asked. " * 30}}
            )
            tree({f"{folder}/stderr.txt": ""})


def test_tries_with_equal_grades_and_other_logs_are_no_copies(tree):
    write_tries(tree)
    report = audit("r", passed="success")
    assert (counts(report), kinds(report)) == ((2, 4, 0), {})


def test_a_result_copied_into_another_tasks_folder_is_a_copy_whatever_is_beside_it(tree):
    for folder in "first", "second":
        tree({f"r/{folder}/result.json": result("first"), f"r/{folder}/agent.log": folder})
    assert kinds(audit("r")) == {"copy": 1}


def test_verdicts_that_were_passed_over_are_named_beside_the_rate(tree, cli):
    write_tries(tree)
    report = audit("r")
    assert (counts(report), kinds(report)) == ((4, 4, 0), {})
    assert "may hold other verdicts: try --passed success" in cli("audit", "r").stdout


def test_a_task_at_which_every_try_crashed_stays_in_the_denominator(tree):
    write_tries(tree)
    tree({f"r/find_stock/run{n}/stderr.txt": "Traceback" for n in (1, 2)})
    tree({"r/plots/run1/rate.png": PNG})
    assert counts(audit("r", passed="success")) == (2, 6, 2)


@pytest.mark.parametrize("rows", [4, 2])
def test_a_table_of_the_folders_beside_it_is_not_counted_again(tree, rows):
    write_tries(tree)
    tasks = ["find_shop", "find_shop", "find_price", "find_price"][:rows]
    tree({"r/results.json": [{"task": it, "success": it == "find_shop"} for it in tasks]})
    assert counts(audit("r", passed="success")) == (2, 4, 0)


def test_a_table_saved_in_two_formats_counts_once(tree):
    tree({"r/out.csv": "task_id,ok\na,1\nb,0\n"})
    tree({"r/out.json": [{"task_id": "a", "ok": 1}, {"task_id": "b", "ok": 0}]})
    assert counts(audit("r", passed="ok")) == (1, 2, 0)
    assert grep("b", "r", passed="ok")


def test_agents_whose_tasks_have_folders_of_tries_are_shown_apart(tree):
    for agent in "r/one", "r/two":
        write_tries(tree, agent)
    folders = audit("r", passed="success").folders
    assert [(it.name, it.run_count) for it in folders] == [("one", 4), ("two", 4)]


def test_a_judges_words_beside_a_log_are_not_the_agents_report(tree):
    call = {"type": "tool_use", "id": "1", "name": "Bash", "input": {"command": "curl shop"}}
    page = {"type": "tool_result", "tool_use_id": "1", "content": "Kettle, £23.40"}
    lines = [
        {"type": "system", "subtype": "init", "tools": []},
        {"type": "assistant", "message": {"id": "a", "content": [call]}},
        {"type": "user", "message": {"content": [page]}},
        {"type": "assistant", "message": {"id": "b", "content": "It costs £23.40."}},
        {"type": "result", "subtype": "success", "result": "It costs £23.40."},
    ]
    tree({"r/out.txt": "\n".join(json.dumps(line | {"session_id": "s"}) for line in lines)})
    tree({"r/grade.json": {"ok": False, "expected": {"price": "£19.99"}}})
    assert audit("r", passed="ok").answers["story"] == "holds"
