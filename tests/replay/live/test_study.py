"""A short form of the study in bench/: Django's own admin, Playwright and scripted policies."""

import pytest

from bench.frozen_study import figures, policies
from bench.frozen_study.tasks import TASKS
from bench.frozen_study.trials import Results, Trials, run_policy
from stillframe import launchers
from tests.fixtures.needs import lacking


@pytest.mark.e2e
@pytest.mark.timeout(400)
def test_on_djangos_admin_no_mistake_passes(tmp_path):
    for hint in launchers.find_missing(server=False, model=False):
        lacking(hint)
    task = next(task for task in TASKS if task.id == "django-add")
    trials, results = Trials(task, tmp_path), Results(tmp_path)
    both = "live", "frozen"
    for policy, arms in ("recorded", both), ("skips-step", both), ("wrong-password", ["frozen"]):
        with policies.serve(policy) as model:
            run_policy(trials, results, policy, model, arms)

    rows = Results(tmp_path).rows
    verdicts = [pair[1:] for pair in figures.pairs(rows, "frozen")]
    assert verdicts == [("recorded", True, True), ("skips-step", False, None)]
    assert "a write that this run has not made" in rows[task.id, "skips-step", "frozen"]["why"]
    assert "other values: password" in rows[task.id, "wrong-password", "frozen"]["why"]
