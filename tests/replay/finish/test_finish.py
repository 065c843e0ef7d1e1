"""`retest --finish`, with a real Chromium and scripted models."""

import sys

from aiohttp import web

from stillframe import FinishAttempt, Store
from stillframe._core.replay.finish.report import build_report
from tests.fixtures.junit import read_cases
from tests.fixtures.services import completion

PAGES = {"/": "<h1>Home</h1><a href=/a>A</a><a href=/b>B</a>", "/a": "<h1>Found</h1>"}


def model_that_clicks(walks, link):
    service = walks.service()

    @service.handles
    async def answer(request):
        if request.method != "POST":
            raise web.HTTPNotFound
        is_home = "Home" in await request.text()
        return web.json_response(completion(f"click {link}" if is_home and link else "done"))

    return f"{service.url}#clicks-{link or 'nothing'}"


def test_each_model_passes_fails_or_goes_off_the_recording(walks):
    site = walks.site(PAGES)
    walks.record(site.url, ["click A", "done"], "--pages", "--name", "walk", "--check", "at=Found")
    site.stop()
    models = [f"--model={model_that_clicks(walks, link)}" for link in ("A", None, "B")]
    flags = "-j2", "--fail-under=1", "--junit=finish.xml"
    report = walks.cli.json("retest", "walk", "--finish", *models, *flags, code=1)
    outcomes = [outcome for outcome, _ in read_cases(walks.cli.folder / "finish.xml").values()]
    assert outcomes == ["passed", "passed", "failure", "failure", "skipped", "failure"]
    counts = [(row["passed"], row["failed"], row["off_recording"]) for row in report["models"]]
    assert counts == [(1, 0, 0), (0, 1, 0), (0, 0, 1)]
    compared, left_out, _ = report["comparisons"]
    assert compared["passed"]["only_first"] == 1 and left_out["passed"] is None
    [run] = Store(walks.cli.store).find(report["attempts"][0]["run"])
    assert run.header.series == "walk-finish-clicks-A" and run.summary.passed


def test_a_run_with_no_pages_is_refused(cli, service):
    cli("record", "--tap", f"API={service.url}", "--", sys.executable, "-c", "")
    done = cli("retest", "last", "--finish", "--model", service.url, code=2)
    assert "Record it with --pages" in done.stderr


def test_repeats_of_one_task_are_not_taken_for_independent_trials():
    def compare(task_ids):
        attempts = [
            FinishAttempt(model=model, parent="run", task_id=task, repeat=1, outcome=outcome)
            for task in task_ids
            for model, outcome in (("good", "passed"), ("bad", "failed"))
        ]
        return build_report(attempts, {"good": "", "bad": ""}).comparisons[0].passed

    assert compare("abcdefgh").p == 2 / 2**8
    assert compare("aaaaaaaa").p == 1
