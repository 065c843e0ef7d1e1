"""The CPU time that a run costs to verify, audit and retest, here and on a cluster.

    python -m bench.cluster

The store holds copies of the demo recording. The cluster is a scheduler and two workers of one
thread, each a process on loopback. The model is scripted, and its time is not counted.
"""

import multiprocessing
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack
from functools import partial

from distributed import Client
from msgspec.structs import replace

from bench.retest import serve
from stillframe import audit, retest, seal, verify
from stillframe._core.evidence.store import Store
from stillframe._core.evidence.store.writer import CompleteRun
from stillframe.demo import load_shipped_run

RUNS = 100
PRIVATE = "--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"


def model(address) -> None:
    address.send(serve())
    address.recv()


def clocks(client: Client) -> tuple[float, float, float]:
    workers = sum(client.run(time.process_time).values())
    return time.process_time(), client.run_on_scheduler(time.process_time), workers


def cost(client: Client, work) -> list[float]:
    """Milliseconds a run, for this process, the scheduler and the workers. The least of three."""
    tries = []
    for _ in range(3):
        before = clocks(client)
        work()
        tries.append([(b - a) * 1000 / RUNS for a, b in zip(before, clocks(client), strict=True)])
    return min(tries, key=sum)


def main(store: Store, client: Client, url: str) -> None:
    demo = load_shipped_run()
    for series in "plain", "sealed":
        headers = (
            replace(demo.header, name=None, series=series, position=n + 1) for n in range(RUNS)
        )
        store.add(CompleteRun(header, demo.entries(), demo.summary) for header in headers)
    seal("sealed", store=store)
    works = {
        "`verify`": partial(verify, "plain"),
        "`verify`, sealed": partial(verify, "sealed"),
        "`audit`": partial(audit, "plain"),
        "`retest`, one model": partial(retest, "plain", models=url, noise=False),
    }
    print("| ms of CPU a run | no cluster | the command | scheduler | workers |")
    print("|---|---:|---:|---:|---:|")
    for name, work in works.items():
        alone, *_ = cost(client, partial(work, store=store))
        shared = cost(client, partial(work, store=store, cluster=client.scheduler.address))
        print(
            f"| {name} | " + " | ".join(f"{ms:.2f}" for ms in (alone, *shared)) + " |", flush=True
        )


if __name__ == "__main__":
    ours, theirs = multiprocessing.Pipe()
    multiprocessing.Process(target=model, args=[theirs], daemon=True).start()
    with tempfile.TemporaryDirectory() as folder, ExitStack() as running:
        file = f"{folder}/scheduler.json"
        worker = "worker", "--no-nanny", "--nthreads", "1"
        for role in ("scheduler", "--port", "0"), worker, worker:
            command = [sys.executable, "-m", "dask", *role, "--scheduler-file", file, *PRIVATE]
            process = subprocess.Popen(command, cwd=folder, stderr=subprocess.DEVNULL)
            running.callback(running.enter_context(process).kill)
        client = running.enter_context(Client(scheduler_file=file, set_as_default=False))
        client.wait_for_workers(2)
        main(Store(f"{folder}/store"), client, f"{ours.recv()}/quick")
