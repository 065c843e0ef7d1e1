"""A real `dask scheduler` and two `dask worker` processes, all on loopback."""

import json
import os
import shutil
import socket
import subprocess
import sys
import threading
import time
from contextlib import ExitStack
from functools import partial
from pathlib import Path

import pytest
from typer.testing import CliRunner

from stillframe import audit, endpoint, publish, retest, verify
from stillframe._core.evidence.audit.many_runs import audit_runs
from stillframe._core.evidence.base import cluster
from stillframe._core.evidence.base.cluster import connect_cluster
from stillframe._core.evidence.base.errors import BadInput, StillframeError
from stillframe._core.evidence.datamodel.entries import Chunk
from stillframe._core.evidence.verify import verify_target
from stillframe.cli.app import build_app
from tests.fixtures.retest import click, goal_of

KEY = "sk-only-the-workers-have-this"


class Dask(ExitStack):
    def __init__(self, folder):
        super().__init__()
        self.folder, self.file = folder, folder / "scheduler.json"

    def start(self, role, *arguments):
        command = [sys.executable, "-m", "dask", role, "--scheduler-file", self.file]
        command += ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
        env = os.environ | {"MODEL_KEY": KEY, "TMPDIR": str(self.folder)}
        process = subprocess.Popen([*command, *arguments], cwd=self.folder, env=env)
        self.enter_context(process)
        self.callback(process.kill)
        return process

    def open(self, workers):
        self.scheduler = self.start("scheduler", "--port", "0")
        options = "--no-nanny", "--nthreads", "2"
        self.workers = [self.start("worker", *options) for _ in range(workers)]
        while not (self.file.exists() and self.file.read_text().endswith("}")):
            assert self.scheduler.poll() is None
            time.sleep(0.05)
        self.address = json.loads(self.file.read_text())["address"]
        with connect_cluster(self.address) as started:
            started._client.wait_for_workers(workers, timeout=120)


@pytest.fixture(scope="module")
def used_dask(tmp_path_factory):
    with Dask(tmp_path_factory.mktemp("dask")) as running:
        running.open(workers=2)
        yield running


@pytest.fixture
def dask(used_dask):
    """The tests that kill a part of it come last, but xdist can hand out an earlier one after."""
    if any(worker.poll() is not None for worker in used_dask.workers):
        used_dask.close()
        used_dask.file.unlink(missing_ok=True)
        used_dask.open(workers=2)
    return used_dask


def sometimes_wrong(body):
    return click("a2" if goal_of(body).endswith("step 2") else "a1")


def scores(report):
    return [(m.decisions, m.agreed, m.errors, m.agreement, m.examples) for m in report.models]


def a_blob(store):
    return next(path for path in (store.path / "blobs").rglob("*") if path.is_file())


def test_verify_and_audit_give_the_local_results(dask, store, stored, shop_runs, monkeypatch):
    shop_runs(runs=5, failed=[2], extra=[Chunk(call=9, body=os.urandom(20_000))])
    monkeypatch.chdir(store.path.parent)  # The workers are in another folder.
    publish("shop", out="bundle")
    for is_whole in True, False:
        for target in "shop", "bundle":
            report = verify(target, cluster=dask.address)
            assert (report, report.ok) == (verify(target), is_whole)
            assert audit(target, cluster=dask.address) == audit(target)
        a_blob(store).write_bytes(b"not what was written")
        Path("bundle/runs/3/events.jsonl").write_text("{}\n")


@pytest.mark.parametrize("command", ["verify", "audit", "retest"])
def test_a_command_gives_its_work_to_the_cluster(
    dask, store, shop_runs, scripted_model, monkeypatch, command
):
    shop_runs()
    sent, model = [], ["--model", scripted_model().url] * (command == "retest")
    monkeypatch.setattr(cluster._PickledJob, "__init__", spying(cluster._PickledJob.__init__, sent))
    arguments = [command, "shop", *model, "--cluster", dask.address]
    result = CliRunner().invoke(
        build_app(command), arguments, env={"STILLFRAME_STORE": str(store.path)}
    )
    assert (result.exit_code, bool(sent)) == (0, True)


@pytest.mark.parametrize("lacking_there", ["runs", "blobs"])
def test_a_worker_that_cannot_see_the_store_reports_no_damage(
    dask, store, shop_runs, tmp_path, monkeypatch, lacking_there
):
    shop_runs(extra=[Chunk(call=9, body=os.urandom(20_000))])
    seen = type(store)(shutil.copytree(store.path, tmp_path / "as the worker sees it"))
    [copy] = seen.runs()
    shutil.rmtree(seen.path / lacking_there)
    monkeypatch.setattr(cluster, "_with_absolute_paths", lambda run: copy)
    for check in verify, audit:
        with pytest.raises(BadInput, match=r"A worker cannot read .* the same files"):
            check("shop", store=store, cluster=dask.address)


def test_a_raised_limit_holds_on_the_workers_for_that_command(dask, monkeypatch):
    limit = partial(os.getenv, "STILLFRAME_MAX_BODY")
    with connect_cluster(dask.address) as workers:
        monkeypatch.setenv("STILLFRAME_MAX_BODY", "999")
        assert workers.call(limit) == "999"
        monkeypatch.delenv("STILLFRAME_MAX_BODY")
        assert workers.call(limit) is None


def test_a_key_is_read_by_the_worker_and_never_sent(
    dask, store, shop_runs, scripted_model, monkeypatch
):
    shop_runs()
    model, ask = scripted_model(), partial(retest, "shop", store=store, cluster=dask.address)
    monkeypatch.setenv("MODEL_KEY", "sk-the-one-on-this-machine")
    monkeypatch.setenv("OTHER_KEY", "sk-the-one-on-this-machine")
    sent, dumps = [], cluster.pickle.dumps
    monkeypatch.setattr(cluster._PickledJob, "__init__", spying(cluster._PickledJob.__init__, sent))
    ask(models=endpoint(model.url, key_env="MODEL_KEY"))
    assert {headers["Authorization"] for _, headers in model.requests} == {f"Bearer {KEY}"}
    assert sent and b"sk-" not in dumps(sent)
    with pytest.raises(BadInput, match="has no API key in OTHER_KEY"):
        ask(models=endpoint(model.url, key_env="OTHER_KEY"))
    for url in model.url + "?key=sk-1", model.url.replace("//", "//me:sk-1@"):
        with pytest.raises(BadInput, match="would pass through the scheduler") as refusal:
            ask(models=url)
        assert "sk-1" not in str(refusal.value)


def spying(init, jobs):
    return lambda task, job: jobs.append(job) or init(task, job)


def test_loopback_is_refused_where_a_worker_is_another_machine(
    dask, store, shop_runs, scripted_model, monkeypatch
):
    shop_runs()
    monkeypatch.setattr(socket, "gethostname", lambda: "another")
    with pytest.raises(BadInput, match="is its own machine"):
        retest("shop", models=scripted_model().url, store=store, cluster=dask.address)


def test_an_unreachable_scheduler_is_one_message(cli, shop_runs):
    shop_runs()
    imports = f"import {cluster.__name__} as c, stillframe.__main__ as m"
    cli.command = sys.executable, "-c", f"{imports}; c._CONNECT_TIMEOUT_SECONDS = 0.5; m.main()"
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{closed.getsockname()[1]}"
        [line] = cli("verify", "--cluster", address, code=2).stderr.splitlines()
    assert f"No dask scheduler answers at {address}" in line


def test_what_is_no_scheduler_is_refused(store, monkeypatch):
    monkeypatch.setattr(cluster, "_CONNECT_TIMEOUT_SECONDS", 0.5)
    with socket.create_server(("127.0.0.1", 0)) as silent:
        place = f"127.0.0.1:{silent.getsockname()[1]}"
        for address in place, f"nope://{place}", f"tls://{place}", "tcp://127.0.0.1:port":
            with pytest.raises(BadInput, match="No dask scheduler answers"):
                verify(store=store, cluster=address)


def test_without_the_extra_there_is_a_hint(store, monkeypatch):
    monkeypatch.setitem(sys.modules, "distributed", None)
    with pytest.raises(BadInput, match=r"`cluster` extra .* install .*distributed"):
        verify(store=store, cluster="tcp://127.0.0.1:1")


def test_a_worker_killed_half_way_changes_no_result(dask, store, shop_runs, scripted_model):
    shop_runs(runs=20, steps=2)
    busy = threading.Barrier(4, action=dask.workers[0].kill)

    def killing(body):
        if 20 < len(model.asked) <= 24:  # Once all four threads of the two workers are asking.
            busy.wait(30)
        return sometimes_wrong(body)

    model = scripted_model(killing)
    there = retest("shop", models=model.url, store=store, cluster=dask.address, jobs=8)
    assert dask.workers[0].wait(5) and len(model.asked) > 40
    assert scores(there) == scores(retest("shop", models=model.url, store=store))

    def killing_half_way(runs):
        """The only worker dies with jobs and results in hand, and another has yet to join."""
        for number, run in enumerate(runs):
            if number == 10:
                dask.workers[-1].kill()
                dask.workers.append(dask.start("worker", "--no-nanny", "--nthreads", "1"))
            yield run

    runs = store.find("shop")
    with connect_cluster(dask.address) as workers:
        there = verify_target(store, None, progress=killing_half_way, cluster=workers)
        audited = audit_runs(runs, progress=killing_half_way, cluster=workers)
    assert (there, there.run_count) == (verify(store=store), 60)
    assert (audited, audited.run_count) == (audit_runs(runs), 20)
    assert [worker.poll() is None for worker in dask.workers] == [False, False, False, True]


def test_a_cluster_that_goes_away_is_a_clear_error(used_dask, monkeypatch):
    monkeypatch.setattr(cluster, "_NO_WORKER_TIMEOUT_SECONDS", 1)
    with connect_cluster(used_dask.address) as workers:
        for worker in used_dask.workers:
            worker.kill()
        with pytest.raises(BadInput, match="has had no worker"):
            workers.call(os.getpid)
        used_dask.scheduler.kill()
        with pytest.raises(StillframeError, match="was lost"):
            workers.call(os.getpid)
