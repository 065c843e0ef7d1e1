"""How often the verdict on frozen pages is the verdict on the live site.

    python -m bench.frozen_study FOLDER [--only django-add] [--policy skips-step] [--arm frozen]

Each task's route is recorded once. Then each policy does the task on a fresh live site, on the
frozen pages, and on Playwright's HAR routing, and is retested step by step. Trials that FOLDER
already has are not made again, so the same command takes up a study that was stopped.
"""

import argparse
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

from bench.frozen_study import figures, policies
from bench.frozen_study.applications import install
from bench.frozen_study.tasks import SITES, TASKS
from bench.frozen_study.trials import Results, Trials, run_policy

ARMS = "live", "frozen", "har", "retest"
POLICIES = *policies.SCRIPTS, *policies.MODELS


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("folder", type=Path)
    names = [*SITES, *(task.id for task in TASKS)]
    parser.add_argument("--only", action="append", choices=names, metavar="APPLICATION_OR_TASK")
    parser.add_argument("--policy", action="append", choices=POLICIES)
    parser.add_argument("--arm", action="append", choices=ARMS)
    parser.add_argument("--explore", type=int, default=2, help="for the tasks that only read")
    parser.add_argument("--jobs", type=int, default=2, help="how many tasks are tried at once")
    parser.add_argument("--report", action="store_true", help="only print the tables")
    options = parser.parse_args()

    tasks = [it for it in TASKS if not options.only or {it.id, it.application} & {*options.only}]
    results, broken = Results(options.folder), 0

    def has_result(policy, model, task):
        trials = Trials(task, options.folder, options.explore)
        try:
            run_policy(trials, results, policy, model, options.arm or ARMS)
        except (RuntimeError, ValueError, subprocess.TimeoutExpired) as error:
            print(f"{policy} on {task.id} has no result: {error}", file=sys.stderr)
            return False
        return True

    for policy in [] if options.report else options.policy or POLICIES:
        applicable = [task for task in tasks if task.login or policy != "wrong-password"]
        install(task.application for task in applicable)
        with (
            policies.serve(policy, options.folder) as model,
            ThreadPoolExecutor(options.jobs) as pool,
        ):
            broken += list(pool.map(partial(has_result, policy, model), applicable)).count(False)
    print(*figures.report(results.rows), sep="\n")
    if broken:
        sys.exit(f"{broken} trials broke, and are not in the tables. Run the command again.")


if __name__ == "__main__":
    main()
