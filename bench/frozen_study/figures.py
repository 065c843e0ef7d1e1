"""The study's tables, from the trials that have been made."""

from collections import defaultdict
from statistics import StatisticsError, correlation

from bench.frozen_study.tasks import TASKS

ARMS = {"frozen": "frozen pages", "har": "Playwright's HAR routing"}


def pairs(rows, arm):
    """For each trial that was also made live: its task, its policy, and both verdicts."""
    tasks = {task.id: task for task in TASKS}
    return [
        (tasks[task], policy, rows[task, policy, "live"]["passed"], row["passed"])
        for (task, policy, row_arm), row in rows.items()
        if row_arm == arm and (task, policy, "live") in rows
    ]


def share(flags):
    return f"{sum(flags)} of {len(flags)}" + (f" ({sum(flags) / len(flags):.0%})" if flags else "")


def measure(rows, arm):
    made = pairs(rows, arm)
    judged = [(live, ours) for _, _, live, ours in made if ours is not None]
    return {
        "the recorded route ends the same": [
            live == ours for _, policy, live, ours in made if policy == "recorded"
        ],
        "passes that fail live": [not live for live, ours in judged if ours],
        "verdicts that agree with the live one": [live == ours for live, ours in judged],
        "the same, if every verdict were a pass": [live for live, _ in judged],
        "runs with a verdict, on tasks that only read": [
            ours is not None for task, _, _, ours in made if not task.stored
        ],
        "runs with a verdict, on tasks that write": [
            ours is not None for task, _, _, ours in made if task.stored
        ],
    }


def ranks(values):
    """Equal values share the mean of their places."""
    return [sum(it < value for it in values) + (values.count(value) + 1) / 2 for value in values]


def ranking(rows):
    """How the policies rank by their live passes, and by their steps that a retest agrees with."""
    by_policy = defaultdict(list)
    for (task, policy, arm), row in rows.items():
        if arm == "retest" and (task, policy, "live") in rows:
            by_policy[policy].append((rows[task, policy, "live"]["passed"], row))
    if not by_policy:
        return
    yield from ("", "| policy | passes live | steps that agree in a retest |", "|---|---|---|")
    passes, agreements = [], []
    for policy, made in by_policy.items():
        steps = sum(row["steps"] for _, row in made)
        passes.append(sum(passed for passed, _ in made) / len(made))
        agreements.append(sum(row["agreed"] for _, row in made) / max(steps, 1))
        yield f"| {policy} | {share([it for it, _ in made])} | {agreements[-1]:.0%} of {steps} |"
    try:
        yield f"\nSpearman's rank correlation: {correlation(ranks(passes), ranks(agreements)):.2f}"
    except StatisticsError:
        yield "\nThere is no rank correlation, as too few policies differ."


def report(rows):
    figures = {arm: measure(rows, arm) for arm in ARMS}
    yield from (f"| figure | {' | '.join(ARMS.values())} |", "|---|---|---|")
    for name in figures["frozen"]:
        yield f"| {name} | {' | '.join(share(figures[arm][name]) for arm in ARMS)} |"
    yield from ranking(rows)
    for task, policy, live, ours in pairs(rows, "frozen"):
        if ours is not None and ours != live:
            yield f"Disagrees: {policy} on {task.id} {'passes' if ours else 'fails'} only frozen."
