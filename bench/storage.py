"""The size of a packed store, the time to read it, and how memory and `ls` grow.

Run `python bench/storage.py [CORPUS.jsonl]`. With no corpus, corpus.py makes one first.
"""

import json
import random
import subprocess
import sys
import tempfile
import time
import zlib
from itertools import groupby
from pathlib import Path
from statistics import median

import zstandard

from evidence.entries import Chunk, End, Exit, Message, Reply, Request
from evidence.run import Header, Summary
from evidence.store import Store
from evidence.store.batch import WholeRun
from evidence.store.packing import size_of

STILLFRAME = [sys.executable, "-m", "stillframe"]
# A child's peak starts at its parent's size, so a small process stands in between.
PEAK = """import resource, subprocess, sys
subprocess.run(sys.argv[1:], check=True, stdout=subprocess.DEVNULL)
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"""
SOCKET = [
    Request(tap="CDP_URL", method="GET", target="/devtools/page/1"),
    Reply(status=101),
]
HEADERS = (("Content-Type", "application/json"), ("User-Agent", "agent/1.0"))


def rows(corpus):
    with corpus.open() as file:
        yield from map(json.loads, file)


def bodies(corpus):
    return (row[part].encode() for row in rows(corpus) for part in ("request", "response"))


def record(store, exchanges, pad=lambda: b""):
    """As taps would store them. `pad` can make each body one that was never seen."""
    with store.begin(Header(series="errand")) as writer:
        writer.append(*SOCKET)
        for call, row in enumerate(exchanges, 1):
            asked, told = (row[part].encode() + pad() for part in ("request", "response"))
            now = time.process_time()
            if row["kind"] == "cdp":
                writer.append(Message(time=now, by="agent", body=asked))
                writer.append(Message(time=now, by="service", body=told))
                continue
            where = {"tap": "MODEL", "method": "POST", "target": "/v1/chat/completions"}
            writer.append(
                Request(time=now, call=call, headers=HEADERS, body=asked, **where),
                Reply(time=now, call=call, status=200, headers=HEADERS),
                Chunk(time=now, call=call, body=told),
                End(time=now, call=call),
            )
        writer.finish(Exit(code=0), Summary(ending="exited", exit_code=0))


def seconds(work):
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def command(store, *words):
    done = [*STILLFRAME, *words, "--store", store.path]
    return seconds(lambda: subprocess.run(done, check=True, capture_output=True))


def peak(store, *words):
    printed = subprocess.check_output(
        [sys.executable, "-c", PEAK, *STILLFRAME, *words, "--store", store.path]
    )
    return int(printed) / (1e6 if sys.platform == "darwin" else 1e3)


def step_times(store):
    """Milliseconds to read all the entries of a step, with no block open."""
    times = []
    for run in store.runs():
        entries = list(run.entries())
        ends = [index + 1 for index, entry in enumerate(entries) if type(entry) is End]
        for first, after in zip([0, *ends], ends, strict=False):
            [fresh] = Store(store.path).find(run.header.id)
            indexes = range(first, after)
            times.append(1e3 * seconds(lambda: list(map(fresh.entry, indexes))))  # noqa: B023
    return f"{median(times):.1f} ms, at most {max(times):.0f}"


def sizes(corpus, work):
    raw = sum(map(len, bodies(corpus)))
    deflated = sum(len(zlib.compress(body)) for body in bodies(corpus))
    settings = zstandard.ZstdCompressionParameters.from_level(19, window_log=27, enable_ldm=True)
    stream = zstandard.ZstdCompressor(compression_params=settings).compressobj()
    solid = sum(len(stream.compress(body)) for body in bodies(corpus)) + len(stream.flush())
    store, often = Store(work / "once"), Store(work / "often")
    for _, exchanges in groupby(rows(corpus), lambda row: row["run"]):
        record(store, exchanges := list(exchanges))
        record(often, exchanges)
        often.pack()

    def row(what, size, read="", took=""):
        print(f"| {what} | {size / 1e6:.2f} | {deflated / size:.2f}× | {read} | {took} |")

    print(f"| {raw / 1e6:.0f} MB in {len(store)} runs | MB | against deflate | a step | time |")
    print("|---|---:|---:|---:|---:|")
    row("deflate on each body", deflated)
    row("the store as recorded", size_of(store.path), step_times(store))
    took = command(store, "pack")
    row("the store after `pack`", size_of(store.path), step_times(store), f"{took:.1f} s")
    row("the store with a `pack` after each run", size_of(often.path))
    row("one zstd stream, level 19, long window", solid, "no random access")
    verified, pushed = command(store, "verify"), command(store, "push", "errand", work / "copy")
    print(f"\nOf the packed store, `verify` takes {verified:.1f} s and `push` {pushed:.1f} s.")


def memory(corpus, work):
    chance, peaks = random.Random(0), []
    for times in 1, 10:
        store = Store(work / f"long{times}")
        exchanges = (row for _ in range(times) for row in rows(corpus) if row["run"] < 4)
        record(store, exchanges, lambda: bytes(chance.choices(b" \t\r\n", k=16)))
        peaks.append([peak(store, words) for words in ("verify", "pack", "verify")])
    print("\n| peak memory, MB | four runs' traffic as one run | ten times that | ratio |")
    print("|---|---:|---:|---:|")
    for what, short, long in zip(["`verify`", "`pack`", "`verify`, packed"], *peaks, strict=True):
        print(f"| {what} | {short:.0f} | {long:.0f} | {long / short:.2f} |")


def listing(work):
    stores = {number: Store(work / f"many{number}") for number in (10, 10_000)}
    for number, store in stores.items():
        headers = (Header(name=f"run-{n}", started=time.time()) for n in range(number))
        summary = Summary(ending="exited", exit_code=0)
        store.add(WholeRun(header, [Exit(code=0)], summary) for header in headers)
    rounds = [[command(store, "ls") for store in stores.values()] for _ in range(7)]
    few, many = (1e3 * median(times) for times in zip(*rounds, strict=True))
    print("\n| | 10 runs | 10,000 runs | ratio |\n|---|---:|---:|---:|")
    print(f"| `ls`, ms | {few:.0f} | {many:.0f} | {many / few:.2f} |")


def main():
    with tempfile.TemporaryDirectory() as folder:
        work = Path(folder)
        corpus = Path(sys.argv[1]) if sys.argv[1:] else work / "corpus.jsonl"
        if not sys.argv[1:]:
            subprocess.run(
                [sys.executable, Path(__file__).with_name("corpus.py"), corpus], check=True
            )
        sizes(corpus, work)
        memory(corpus, work)
        listing(work)


if __name__ == "__main__":
    main()
