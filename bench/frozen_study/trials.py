"""One policy on one task: on the live site, on frozen pages, on a HAR file, or step by step."""

import json
import os
import re
import subprocess
import sys
import time
from pathlib import Path

from bench.frozen_study import applications, policies
from bench.frozen_study.tasks import SITES
from bench.measuring import STILLFRAME
from stillframe.launchers.requirements import CHROMIUM

AGENT = Path(__file__).with_name("agent.py")
NOT_IN_HAR = 3
TIMEOUT_SECONDS = 1800


class Trials:
    """The trials of one task. Its recordings and the agents' output are kept in `folder`."""

    def __init__(self, task, folder, explore=0):
        self.task, self.folder, self.explore = task, folder.absolute() / task.id, explore
        self.folder.mkdir(parents=True, exist_ok=True)
        self.har = self.folder / "recorded.har"

    def record(self, model):
        """Record the route with its pages. The result also says where the site was."""
        explore = ["--explore", str(self.explore)] if self.explore and not self.task.stored else []
        flags = "--pages", *explore, "--tap", f"MODEL_URL={model}", f"--check=ok={self.task.check}"
        with applications.start(self.task.application) as site:
            command = [*STILLFRAME, "record", *flags, "--", *self._agent(site.url)]
            result = self._judge(self._run("record", command, model), site)
        shown = self._run("show", [*STILLFRAME, "show", "last", "--json"], model)
        return result | {"run": json.loads(shown.stdout)["id"]}

    def record_har(self, model):
        with applications.start(self.task.application) as site:
            command = [*self._agent(site.url), "record", self.har]
            return self._judge(self._run("record-har", command, model), site) | {"url": site.url}

    def live(self, policy, model):
        with applications.start(self.task.application) as site:
            return self._judge(self._run(f"{policy}-live", self._agent(site.url), model), site)

    def frozen(self, policy, model, run):
        command = [*STILLFRAME, "replay", run, "--json", "--live", f"MODEL_URL={model}"]
        done = self._run(f"{policy}-frozen", command, model, STUDY_FROZEN="1")
        report = json.loads(done.stderr.splitlines()[-1])["runs"][0]
        if report["error"]:
            raise RuntimeError(report["error"])
        return {"passed": report["passed"], "why": report["left"]}

    def on_har(self, policy, model, url):
        """Playwright gives no verdict. To be fair to it, a page that it lacks is no failure."""
        done = self._run(f"{policy}-har", [*self._agent(url), "route", self.har], model)
        return {"passed": None} if done.returncode == NOT_IN_HAR else self._judge(done)

    def retest(self, policy, model, run):
        command = [*STILLFRAME, "retest", run, "--model", model, "--no-noise", "--json", "-j", "1"]
        report = json.loads(self._run(f"{policy}-retest", command, model).stdout)
        agreement = report["models"][0]["agreement"]
        return {"agreed": agreement["successes"], "steps": agreement["trials"]}

    def _agent(self, url):
        return [sys.executable, AGENT, self.task.prompt, url + SITES[self.task.application].start]

    def _run(self, name, command, model, **variables):
        waits = str(SITES[self.task.application].waits)
        variables |= {"MODEL_URL": model, "BROWSER": CHROMIUM.find(), "STUDY_WAITS": waits}
        done = subprocess.run(
            command,
            cwd=self.folder,
            env=os.environ | variables | {"STILLFRAME_STORE": str(self.folder / "store")},
            capture_output=True,
            text=True,
            timeout=TIMEOUT_SECONDS,
            check=False,
        )
        (self.folder / f"{name}.log").write_text(done.stdout + done.stderr)
        return done

    def _judge(self, done, site=None):
        """On a live site, a write must also be in the application's own data."""
        if not re.search("^page:", done.stdout, re.MULTILINE):
            raise RuntimeError(f"The agent broke: {done.stderr[-500:]}")
        passed = re.search(self.task.check, done.stdout, re.MULTILINE)
        if passed and site and self.task.stored:
            passed = re.search(self.task.stored, site.stored(), re.MULTILINE)
        return {"passed": bool(passed)}


class Results:
    """A file with a line for each trial that has ended, so that a study can be taken up again."""

    def __init__(self, folder):
        self.path = folder / "results.jsonl"
        lines = self.path.read_text().splitlines() if self.path.exists() else []
        rows = map(json.loads, lines)
        self.rows = {(row["task"], row["policy"], row["arm"]): row for row in rows}

    def ensure(self, task, policy, arm, trial, *arguments):
        key = task.id, policy, arm
        if key not in self.rows:
            start = time.monotonic()
            row = {"task": task.id, "policy": policy, "arm": arm, **trial(*arguments)}
            line = json.dumps(row | {"seconds": round(time.monotonic() - start)}) + "\n"
            with self.path.open("a") as file:
                file.write(line)
            sys.stderr.write(line)
            self.rows[key] = row
        return self.rows[key]


def run_policy(trials, results, policy, model, arms):
    """Make the trials that `results` lacks, and first the recordings that they need."""
    task = trials.task

    def recording(arm, trial):
        with policies.serve("recorded") as script:
            row = results.ensure(task, "recorded", arm, trial, script)
        if not row["passed"]:
            raise RuntimeError(f"The route itself fails. See {trials.folder}/{arm}.log")
        return row

    if "live" in arms and policy == "recorded" and "frozen" in arms:
        # The recording is that policy's run on the live site.
        results.ensure(task, policy, "live", recording_verdict, recording("record", trials.record))
    for arm in arms:
        if arm == "live":
            results.ensure(task, policy, arm, trials.live, policy, model)
        elif arm == "har":
            url = recording("record-har", trials.record_har)["url"]
            results.ensure(task, policy, arm, trials.on_har, policy, model, url)
        else:
            trial = trials.frozen if arm == "frozen" else trials.retest
            run = recording("record", trials.record)["run"]
            results.ensure(task, policy, arm, trial, policy, model, run)


def recording_verdict(row):
    return {"passed": row["passed"]}
