"""The rows of targets.py for the store. `corpus` gives the path of one, as corpus.py writes."""

import json
import random
import time
import zlib
from itertools import groupby, takewhile
from statistics import median

import zstandard

from bench.measuring import Row, stillframe
from stillframe._core.evidence.datamodel.entries import Chunk, End, Exit, Message, Reply, Request
from stillframe._core.evidence.run import Header, Summary
from stillframe._core.evidence.store import Store
from stillframe._core.evidence.store.pack import folder_size
from stillframe._core.evidence.store.writer import CompleteRun

SOCKET = [
    Request(tap="CDP_URL", method="GET", target="/devtools/page/1"),
    Reply(status=101),
]
HEADERS = (("Content-Type", "application/json"), ("User-Agent", "agent/1.0"))
SLOWEST_STEP = 50  # Milliseconds.


def rows(corpus, runs):
    with corpus().open() as file:
        yield from takewhile(lambda row: row["run"] < runs, map(json.loads, file))


def bodies(exchanges):
    return (row[part].encode() for row in exchanges for part in ("request", "response"))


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


def command(store, word):
    return stillframe(word, "--store", store.path)


def step_times(store):
    """Milliseconds to read all the entries of a step, with no block open."""
    times = []
    for run in store.runs():
        entries = list(run.entries())
        ends = [index + 1 for index, entry in enumerate(entries) if type(entry) is End]
        for first, after in zip([0, *ends], ends, strict=False):
            [fresh] = Store(store.path).find(run.header.id)
            began = time.perf_counter()
            list(map(fresh.entry, range(first, after)))
            times.append(1e3 * (time.perf_counter() - began))
    return times


def solid_size(parts):
    settings = zstandard.ZstdCompressionParameters.from_level(19, window_log=27, enable_ldm=True)
    stream = zstandard.ZstdCompressor(compression_params=settings).compressobj()
    return sum(len(stream.compress(part)) for part in parts) + len(stream.flush())


def size(corpus, scaled):
    store, runs, raw, deflated = Store("packed"), scaled(10), 0, 0
    for _, group in groupby(rows(corpus, runs), lambda row: row["run"]):
        record(store, exchanges := list(group))
        raw += sum(map(len, bodies(exchanges)))
        deflated += sum(len(zlib.compress(body)) for body in bodies(exchanges))
    loose, loose_times = folder_size(store.path), step_times(store)
    took = command(store, "pack").seconds
    packed, times = folder_size(store.path), step_times(store)
    solid = solid_size(bodies(rows(corpus, runs)))
    what, peer = f"the store of {raw / 1e6:.0f} MB in {len(store)} runs", "deflate on each body"
    yield Row(f"{what}, as recorded", loose / 1e6, deflated / 1e6, "MB", peer)
    what = f"the same after a `pack` of {took:.1f} s"
    yield Row(what, packed / 1e6, deflated / 1e6, "MB", peer, 0.2)
    yield Row("the same", packed / 1e6, solid / 1e6, "MB", "one solid zstd stream, the limit")
    yield Row("reading a packed step", median(times), median(loose_times), "ms", "as recorded")
    yield Row("reading the slowest packed step", max(times), SLOWEST_STEP, "ms", "a fixed bound", 1)


def memory(corpus, scaled):
    chance, peaks = random.Random(0), []
    for times in 1, 10:
        store = Store(f"long{times}")
        exchanges = (row for _ in range(times) for row in rows(corpus, scaled(4)))
        record(store, exchanges, lambda: bytes(chance.choices(b" \t\r\n", k=16)))
        peaks.append([command(store, word).megabytes for word in ("verify", "pack", "verify")])
    for what, short, long in zip(["`verify`", "`pack`", "`verify`, packed"], *peaks, strict=True):
        yield Row(f"memory of {what}, on a long run", long, short, "MB", "on a tenth of it", 1.2)


def listing(_, scaled):
    stores = {number: Store(f"many{number}") for number in (10, max(11, scaled(10_000)))}
    for number, store in stores.items():
        headers = (Header(name=f"run-{n}", started=time.time()) for n in range(number))
        summary = Summary(ending="exited", exit_code=0)
        store.add(CompleteRun(header, [Exit(code=0)], summary) for header in headers)
    rounds = [[command(store, "ls").seconds for store in stores.values()] for _ in range(scaled(7))]
    few, many = (1e3 * median(times) for times in zip(*rounds, strict=True))
    yield Row(f"`ls` on {number:,} runs", many, few, "ms", "on 10", 2)
