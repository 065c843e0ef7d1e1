"""Each parser is given mangled input, and may only read it or refuse it in words of its own."""

import io
import json
import math
import os
import pickle
import resource
import shutil
import signal
from contextlib import chdir, suppress
from hashlib import sha256
from pathlib import Path

import msgpack
import zstandard
from msgspec.structs import replace

from bench.faults_scene import Tally, put, reading, rewrite, run_forked
from stillframe._api.import_files import open_files
from stillframe._api.publish import publish, seal, verify
from stillframe._api.transfer import pull
from stillframe._core.evidence.audit.claims import read_claims
from stillframe._core.evidence.base import config
from stillframe._core.evidence.base.errors import StillframeError
from stillframe._core.evidence.bundle import checksums
from stillframe._core.evidence.datamodel.entries import Chunk, End, Reply, Request
from stillframe._core.evidence.datamodel.steps import group_into_steps, number_events
from stillframe._core.evidence.dialects import read_events
from stillframe._core.evidence.exporters.export import EXPORTERS, export_text
from stillframe._core.evidence.lookup import find_runs
from stillframe._core.evidence.store import Store, frames
from stillframe._core.evidence.store.single_file import SingleFileRun, write_single_file
from stillframe._core.redact.policy import Policy
from stillframe.demo import load_shipped_run

MEMORY, SECONDS = 2 << 30, 10
ODD = [None, True, -1, 0, 2**63, 1e308, math.nan, "", "x", "\ud83d", "../x", [], {}, [[]], [None]]
PIECES = [*b'\0 \xff " \\ [ { ] } = , \r\n - 1e999 \\ud83d data: &a *a'.split(b" "), b"[" * 3000]
STREAMS = {
    "/v1/chat/completions": [
        {"choices": [{"index": 0, "delta": {"role": "assistant", "content": "£1"}}]},
        {"choices": [{"delta": {"tool_calls": [{"index": 0, "function": {"arguments": "{}"}}]}}]},
        {"choices": [{"finish_reason": "stop"}], "usage": {"prompt_tokens": 3}},
    ],
    "/v1/messages": [
        {"type": "message_start", "message": {"model": "m", "usage": {"input_tokens": 3}}},
        {"type": "content_block_start", "index": 0, "content_block": {"type": "text", "text": ""}},
        {"type": "content_block_delta", "index": 0, "delta": {"type": "text_delta", "text": "a"}},
        {"type": "message_delta", "delta": {"stop_reason": "end_turn"}},
    ],
}
MAP = b"""time = "ts"\n[run]\nby = "run"\npassed = { field = "ok", equals = true }
[[event]]\nkind = "response"\nwhen = { type = ["llm"] }\ninput_tokens = "usage.in"
text = { field = "said", pattern = '(\\w+)' }\n"""
LOG = b'{"ts": 1, "run": "a", "ok": true, "type": "llm", "said": "go", "usage": {"in": 3}}\n' * 3
POLICY = Policy(hide=("secret",), patterns=(r"\d+",), hosts=("a.example",), steps="1:2").to_toml()
CLAIMS = b'[[claim]]\ntext = "All passed"\nsql = "SELECT avg(passed) FROM runs"\nequals = 1.0\n'


def mangled_value(value, rng):
    """The value with one part of it, at any depth, dropped or swapped for something odd."""
    if not value or not isinstance(value, dict | list) or rng.random() < 0.1:
        return mangled(value, rng) if isinstance(value, bytes) else rng.choice(ODD)
    copy = value.copy()
    key = rng.choice(list(copy) if isinstance(copy, dict) else range(len(copy)))
    if rng.random() < 0.1:
        del copy[key]
    else:
        copy[key] = mangled_value(copy[key], rng)
    return copy


def mangled(data, rng):
    """Mostly through its structure where it is JSON, so that the change gets past the syntax."""
    lines = data.split(b"\n")
    for parts in [[data], lines] if rng.random() < 0.7 else []:
        at = rng.randrange(len(parts))
        lead = b"data: " * parts[at].startswith(b"data: ")
        with suppress(ValueError, RecursionError):
            value = mangled_value(json.loads(parts[at].removeprefix(lead)), rng)
            parts[at] = lead + json.dumps(value, separators=(",", ":")).encode()
            return b"\n".join(parts)
    for _ in range(rng.choice([1, 1, 2, 8])):
        at, other = rng.randint(0, len(data)), rng.randint(0, len(data))
        piece = rng.choice([b"", rng.randbytes(1), rng.choice(PIECES), data[other:][:40]])
        data = data[:at] + piece + data[at + rng.choice([0, 1, 1, 8, 64]) :]
    return data


def mangled_payload(payload, rng):
    if payload.startswith(zstandard.FRAME_HEADER):
        return zstandard.compress(mangled_payload(zstandard.decompress(payload), rng))
    if rng.random() < 0.3:
        return mangled(payload, rng)
    value = mangled_value(frames.from_msgpack(payload), rng)
    return msgpack.packb(value, unicode_errors="surrogatepass")


def mangled_frames(data, rng):
    """With fresh checksums, or the parsers behind them would never be reached."""
    file = io.BytesIO(data)
    first, payloads = file.readline(), []
    end = file.tell()
    while payload := frames.read_frame(file):
        payloads, end = [*payloads, payload], file.tell()
    if not payloads or rng.random() < 0.2:
        return mangled(data, rng)
    at = rng.randrange(len(payloads))
    payloads[at] = mangled_payload(payloads[at], rng)
    return first + b"".join(map(frames.encode_frame, payloads)) + data[end:]


def on_files(paths, use, mangle=mangled):
    def case(rng):
        path = rng.choice(paths)
        content = path.read_bytes()
        rewrite(path, mangle(content, rng))
        try:
            use(path)
        finally:
            rewrite(path, content)

    return case


def saved(name, content):
    Path(name).write_bytes(content)
    return [Path(name)]


def stored(pattern, *, packed):
    store = Store()
    put(store, ["shared", "first"], series="s")
    seal("s")
    if packed:
        store.pack()

    def use(_):
        verify(), reading()
        shutil.rmtree("copy", ignore_errors=True)
        pull(store.path, store="copy")

    paths = [path for each in pattern for path in store.path.glob(each)]
    return on_files(paths, use, mangled_frames)


def single_file():
    write_single_file(put(Store(), ["first"]), path := Path("run.frames"))

    def mangle(data, rng):
        first, _, rest = data.partition(b"\n")
        packed = mangled_payload(rest[32:], rng)
        return first + b"\n" + sha256(packed).digest() + packed

    return on_files([path], lambda path: list(SingleFileRun(path).steps()), mangle)


def bundle():
    put(Store(), ["first"], name="a")
    folder = publish("a", out="out", policy=Policy(hide=("first",))).folder
    names = sorted(set(checksums.list_files(folder)) - {checksums.SUMS_FILE})

    def use(_):
        sums = {name: checksums.file_hash(folder / name) for name in names}
        rewrite(folder / checksums.SUMS_FILE, checksums.format_sums(sums))
        with suppress(StillframeError):
            verify(folder)
        for run in find_runs(Store(), str(folder)):
            list(run.entries()), list(run.steps())

    return on_files([folder / name for name in names if ".json" in name], use)


def traffic(runs):
    def case(rng):
        entries = list(rng.choice(runs))
        for at in rng.choices([at for at, entry in enumerate(entries) if entry.body], k=3):
            entries[at] = replace(entries[at], body=mangled(entries[at].body, rng))
        list(group_into_steps(number_events(read_events(entries))))

    return case


def streams():
    asked = b'{"model":"m","stream":true,"messages":[{"role":"user","content":"go"}]}'
    return traffic(
        [
            [
                Request(method="POST", target=target, body=asked),
                Reply(status=200),
                *(Chunk(body=f"data: {json.dumps(piece)}\n\n".encode()) for piece in pieces),
                End(),
            ]
            for target, pieces in STREAMS.items()
        ]
    )


def imported(path, **options):
    with open_files(path, **options) as runs:
        return [list(run.steps()) and list(run.entries()) for run in runs]


def importable(samples):
    """Our own exports, and those of the given files that are small and can be imported."""
    run, paths = put(Store(), ["first"]), []
    for format in EXPORTERS:
        paths += saved(f"run.{format}", "".join(export_text([run], format)).encode())
    for path in samples:
        with suppress(StillframeError):
            imported(path)
            paths += saved(f"{len(paths)}-{path.name}", path.read_bytes())
    return paths


def dialects(samples):
    runs = [entries for path in importable(samples) for entries in imported(path)]
    return traffic(
        [list(load_shipped_run().entries())] * 3 + [r for r in runs if Request in map(type, r)]
    )


def maps():
    paths = saved("map.toml", MAP) + saved("log.jsonl", LOG)
    return on_files(paths, lambda _: imported("log.jsonl", map="map.toml"))


def small_files():
    uses = {
        "policy.toml": (POLICY.encode(), Policy.load),
        "claims.toml": (CLAIMS, read_claims),
        "stillframe.toml": (b'[tools]\neffects = ["click"]\n', lambda _: config.tool_kinds()),
        checksums.SUMS_FILE: (b"%b  policy.toml\n" % (b"0" * 64), lambda _: verify(".")),
    }
    paths = [path for name, (content, _) in uses.items() for path in saved(name, content)]
    return on_files(paths, lambda path: uses[path.name][1](path))


def _hang(*_):
    raise KeyboardInterrupt(f"no answer in {SECONDS} s")  # No parser would catch this one.


def _cases(tally, prepare, count, rng):
    case = prepare()
    resource.setrlimit(resource.RLIMIT_AS, (MEMORY, MEMORY))
    signal.signal(signal.SIGPROF, _hang)
    for number in range(count):
        signal.setitimer(signal.ITIMER_PROF, SECONDS)
        with tally.trial(f"case {number}"):
            try:
                case(rng)
                tally.outcomes["read or reported"] += 1
            except StillframeError:
                tally.outcomes["refused"] += 1
    Path("tally").write_bytes(pickle.dumps(tally))


def fuzz(work, scale, rng):
    folder = os.environ.get("SAMPLES")
    found = sorted(Path(folder).resolve().rglob("*")) if folder else []
    samples = [path for path in found if path.is_file() and path.stat().st_size < 60_000]
    parsers = {
        "journals, heads and seals": lambda: stored(["runs/*/*", "series/*"], packed=False),
        "segments, blocks and the index": lambda: stored(["*/*/journal", "blocks/*"], packed=True),
        "`.frames` files": single_file,
        "bundles": bundle,
        "server-sent events": streams,
        "dialects": lambda: dialects(samples),
        "importers": lambda: on_files(importable(samples), imported),
        "maps and their logs": maps,
        "policies, claims, config and checksums": small_files,
    }
    for number, (name, prepare) in enumerate(parsers.items()):
        tally = Tally(f"fuzzing {name}")
        (work / str(number)).mkdir()
        with chdir(work / str(number)), tally.trial("the process"):
            job = tally, prepare, math.ceil(2000 * scale), rng
            result = run_forked(lambda job=job: _cases(*job), timeout=3600)
            assert result.code == 0, result.output
            tally = pickle.loads(Path("tally").read_bytes())
        yield tally
