"""How close `retest` comes to the ideal time, and whether its memory follows the number of runs.

    python -m bench.retest

The model is scripted: it takes 100 ms a call and serves 16 at once. Times are of the whole
command, from its start to its exit. The peer is a bare thread pool that posts the same requests
with urllib3, and reads, scores and stores nothing.
"""

import asyncio
import json
import os
import sys
import tempfile
import threading
from statistics import median

from aiohttp import web

from bench.measuring import measured, stillframe
from stillframe._core.evidence.datamodel.entries import Chunk, End, Exit, Reply, Request
from stillframe._core.evidence.run import Header, Summary
from stillframe._core.evidence.store import Store
from stillframe._core.evidence.store.writer import CompleteRun

DELAY, SLOTS, DECISIONS, TRIES = 0.1, 16, 1000, 3
ANSWER = {"choices": [{"message": {"content": '{"action":"click","target":"a7"}'}}]}
PEER = """
import sys, urllib3
from concurrent.futures import ThreadPoolExecutor
url, body, calls, jobs = sys.argv[1], sys.argv[2], int(sys.argv[3]), int(sys.argv[4])
http = urllib3.PoolManager(maxsize=jobs)
with ThreadPoolExecutor(jobs) as pool:
    list(pool.map(lambda _: http.request("POST", url, body=body).json(), range(calls)))
"""


def serve() -> str:
    """Under /slow it is the model above. Under /quick it answers at once."""
    slots = asyncio.Semaphore(SLOTS)

    async def answer(request: web.Request) -> web.Response:
        await request.read()
        async with slots:
            await asyncio.sleep(DELAY if request.match_info["speed"] == "slow" else 0)
        return web.json_response(ANSWER)

    app, loop = web.Application(), asyncio.new_event_loop()
    app.router.add_post("/{speed}/chat/completions", answer)
    runner = web.AppRunner(app, access_log=None)
    loop.run_until_complete(runner.setup())
    loop.run_until_complete(web.TCPSite(runner, "127.0.0.1", 0).start())
    threading.Thread(target=loop.run_forever, daemon=True).start()
    return f"http://127.0.0.1:{runner.addresses[0][1]}"


def question(run: int, step: int) -> str:
    page = "\n".join(f'a{n}: link "Book {n} on shelf {step} of shop {run}"' for n in range(40))
    return json.dumps({"messages": [{"role": "user", "content": f"{page}\nGoal: book 7"}]})


def entries(run: int, steps: int):
    for step in range(steps):
        body = question(run, step).encode()
        yield Request(call=step, method="POST", target="/v1/chat/completions", body=body)
        yield Reply(call=step, status=200)
        yield Chunk(call=step, body=json.dumps(ANSWER).encode())
        yield End(call=step)
    yield Exit(code=0)


def retest(url: str, runs: int, steps: int, tries: int) -> tuple[float, float]:
    with tempfile.TemporaryDirectory() as folder:
        Store(folder).add(
            CompleteRun(Header(series="s", position=n), entries(n, steps), Summary(ending="exited"))
            for n in range(1, runs + 1)
        )
        options = "--model", url, "--jobs", SLOTS, "--store", folder, "--json"
        found = [stillframe("retest", "s", *options) for _ in range(tries)]
    assert all(json.loads(output)["models"][0]["agreed"] == runs * steps for *_, output in found)
    return median(seconds for seconds, *_ in found), max(peak for _, peak, _ in found)


def main(cache: str) -> None:
    # An installed package has its bytecode, whatever this shell says of writing it.
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
    os.environ["PYTHONPYCACHEPREFIX"] = cache
    root, ideal = serve(), DECISIONS * DELAY / SLOTS
    retest(f"{root}/quick", 1, 1, 1)
    peer = "-c", PEER, f"{root}/slow/chat/completions", question(1, 1), DECISIONS, SLOTS
    times = {
        "a bare thread pool": median(measured(sys.executable, *peer).seconds for _ in range(TRIES))
    }
    for runs in (1, 100):
        name = f"`retest`, {runs} × {DECISIONS // runs:,} steps"
        times[name] = retest(f"{root}/slow", runs, DECISIONS // runs, TRIES)[0]
    print(f"| {DECISIONS:,} decisions, median of {TRIES} | seconds | over the ideal {ideal} s |")
    print("|---|---:|---:|")
    for name, seconds in times.items():
        print(f"| {name} | {seconds:.2f} | {seconds / ideal:.3f}× |")
    print("\n| runs of 10 steps | peak memory |\n|---:|---:|")
    for runs in (50, 500):
        print(f"| {runs:,} | {retest(f'{root}/quick', runs, 10, 1)[1]:.1f} MB |")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as bytecode:
        main(bytecode)
