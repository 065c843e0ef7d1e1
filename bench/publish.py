"""Measure finding, sealing, publishing and verifying, with peers in the same run.

    python -m bench.publish CORPUS.jsonl [--peers DIR]

A line of CORPUS is {"run": int, "kind": "cdp" | "model", "request": str, "response": str}.
gitleaks and detect-secrets are looked for in DIR, then on the PATH.
"""

import argparse
import json
import os
import random
import shutil
import subprocess
import tempfile
import time
from itertools import groupby
from pathlib import Path

from bench.long_runs_traffic import make_page
from bench.measuring import stillframe
from bench.planted import planted
from bench.storage import record
from stillframe._api.publish import publish
from stillframe._core.evidence.base.parallel import cpu_count
from stillframe._core.evidence.datamodel.entries import Chunk, End, Exit, Reply, Request
from stillframe._core.evidence.run import Header
from stillframe._core.evidence.store import Store
from stillframe._core.redact.detect.finder import SecretFinder

PEER_SECONDS = 60


def exchanges(corpus):
    with corpus.open() as lines:
        yield from map(json.loads, lines)


def model_call(number, request, response):
    return [
        Request(call=number, tap="M", method="POST", target="/v1/chat/completions", body=request),
        Reply(call=number, status=200),
        Chunk(call=number, body=response),
        End(call=number),
    ]


def found_in(bodies):
    finder = SecretFinder()
    for body in bodies:
        finder.add_body(body)
    return finder.secrets()


def finding_speed(bodies):
    began = time.process_time()
    found_in(bodies)
    return f"{sum(map(len, bodies)) / 1e6 / (time.process_time() - began):.0f} MB/s"


def gitleaks(program, folder):
    """Each finding's file, from one core."""
    report = folder.with_suffix(".report")
    options = ["detect", "--no-git", "--exit-code", "0", "-s", folder, "-r", report, "-f", "json"]
    env = os.environ | {"GOMAXPROCS": "1"}
    subprocess.run(
        [program, *options], env=env, check=True, capture_output=True, timeout=PEER_SECONDS
    )
    return [Path(finding["File"]).name for finding in json.loads(report.read_text())]


def detect_secrets(program, folder):
    words = [program, "-c", "1", "scan", "--all-files", "--no-verify", "."]
    subprocess.run(words, cwd=folder, check=True, capture_output=True, timeout=PEER_SECONDS)


def as_files(folder, bodies):
    folder.mkdir()
    for number, body in enumerate(bodies):
        (folder / f"{number}.txt").write_bytes(body)
    return folder


def peer_speed(scan, program, folder, bodies):
    """Net of the time that it takes to start on an empty folder."""
    if not program:
        return "not installed"
    seconds = []
    for name, some in ("empty", []), ("full", bodies):
        files = as_files(folder.with_name(f"{folder.name}-{name}"), some)
        began = time.perf_counter()
        try:
            scan(program, files)
        except subprocess.TimeoutExpired:
            return f"over {PEER_SECONDS} s"
        seconds.append(time.perf_counter() - began)
    size = sum(map(len, bodies)) / 1e6
    return f"{size / (seconds[1] - seconds[0]):.2g} MB/s on {size:.0f} MB"


def finding(corpus, work, peers):
    bodies = [e[side].encode() for e in exchanges(corpus) for side in ("request", "response")]
    first = [e["response"].encode() for e in exchanges(corpus) if e["run"] == 0]
    yield "finding secrets, one core", finding_speed(bodies)
    yield "the same, on the first run's replies alone", finding_speed(first)
    strings = sorted({piece for body in bodies for piece in body.split(b'"')[1::2]})
    yield "the same, with all repetition taken out", finding_speed([b"\n".join(strings)])
    pages = [make_page(step).encode() for step in range(50)]
    yield "the same, on the long run's pages, in which no line repeats", finding_speed(pages)
    yield "gitleaks, one core", peer_speed(gitleaks, peers[0], work / "g", first)
    yield "detect-secrets, one core", peer_speed(detect_secrets, peers[1], work / "d", first[:16])
    yield "values found in the corpus, which holds no secret", len(found_in(bodies))


def sealing(corpus, work):
    size = sum(len(e["request"].encode() + e["response"].encode()) for e in exchanges(corpus)) / 1e6
    store, copy, out = work / "store", work / "copy", work / "bundle"
    for _, run in groupby(exchanges(corpus), lambda exchange: exchange["run"]):
        record(Store(store), run)
    shutil.copytree(store, copy)
    seconds = stillframe("seal", "errand", "--store", copy, one_core=True).seconds
    yield f"`seal` of {size:.0f} MB, one core", f"{size / seconds:.1f} MB/s"
    for name, arguments in {
        "seal": ["errand"],
        "publish": ["errand", "--out", out, "--hide", "himalayas"],
        "verify": [out],
    }.items():
        seconds, peak, _ = stillframe(name, *arguments, "--store", store)
        yield (
            f"`{name}`, {cpu_count()} cores",
            f"{size / seconds:.1f} MB/s, {peak:.0f} MB of memory",
        )
    yield "proofs, as a share of the records", f"{size_of(out, 'proofs') / size_of(out, 'e*'):.0%}"
    yield "seals in the store", f"{sum(p.stat().st_size for p in store.rglob('seal')) / 1e6:.1f} MB"


def size_of(bundle, name):
    return sum(path.stat().st_size for path in bundle.glob(f"runs/*/{name}.jsonl"))


def chat_proofs(work, steps):
    """Each step adds a page of 40 lines, with an address that becomes a hole."""
    rng, messages, store = random.Random(0), [], Store(work / f"chat{steps}")
    with store.begin(Header(name="chat")) as writer:
        for step in range(1, steps + 1):
            lines = [f'[{n}] link "Item {rng.randrange(10**6)}"' for n in range(39)]
            messages.append({"role": "user", "content": "\n".join([*lines, f"u{step}@shop.test"])})
            answer = {"role": "assistant", "content": f"click {rng.randrange(39)}"}
            request, reply = {"messages": messages}, {"choices": [{"message": answer}]}
            writer.append(*model_call(step, *(json.dumps(x).encode() for x in (request, reply))))
            messages.append(answer)
        writer.finish(Exit(code=0))
    out = publish("chat", out=work / f"proofs{steps}", store=store.path).folder
    return size_of(out, "proofs")


def recall(work, program):
    cases = list(planted(random.Random(1)))
    folder = as_files(work / "planted", [case.text.encode() for case in cases])
    theirs = set(gitleaks(program, folder)) if program else None
    for group in "credential", "personal", "harmless":
        chosen = {f"{n}.txt": case for n, case in enumerate(cases) if case.group == group}
        ours = sum(case.is_in(found_in([case.text.encode()])) for case in chosen.values())
        what = "false alarms on harmless text" if group == "harmless" else f"recall, {group} values"
        beside = "not installed" if theirs is None else len(theirs & chosen.keys())
        yield what, f"{ours} of {len(chosen)}; gitleaks {beside}"


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("corpus", type=Path)
    parser.add_argument("--peers", default="")
    arguments = parser.parse_args()
    path = os.pathsep.join([arguments.peers, os.environ["PATH"]])
    peers = [shutil.which(name, path=path) for name in ("gitleaks", "detect-secrets")]
    print("| what | measured |\n|---|---|")
    with tempfile.TemporaryDirectory() as folder:
        work, corpus = Path(folder), arguments.corpus
        for rows in finding(corpus, work, peers), recall(work, peers[0]), sealing(corpus, work):
            for what, figure in rows:
                print(f"| {what} | {figure} |", flush=True)
        short, long = chat_proofs(work, 20), chat_proofs(work, 200)
        print(f"| proofs of a chat of 200 steps, against one of 20 | {long / short:.1f}× |")


if __name__ == "__main__":
    main()
