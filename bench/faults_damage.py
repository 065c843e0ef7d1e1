"""Flipped bits and cut files, and many commands on one store at once."""

import math
import threading
from contextlib import chdir
from subprocess import run
from sys import executable

from bench.faults_scene import (
    Tally,
    agent,
    assert_verifies,
    put,
    reading,
    replies,
    rewrite,
    seen_by_agent,
    service,
)
from stillframe._api.publish import seal, verify
from stillframe._core.evidence.store import Store
from stillframe._core.evidence.store.files import UnsupportedVersion

RECORDERS = 16


def corrupt(content, rng):
    at = rng.randrange(len(content))
    if rng.random() < 0.25:
        return content[:at]
    return content[:at] + bytes([content[at] ^ 1 << rng.randrange(8)]) + content[at + 1 :]


def _state(path):
    """Each run as a reader finds it, by its id, which no damage can take away."""
    return {r.header.id: (r.header, r.summary, list(r.entries())) for r in Store(path).runs()}


def _users(store, path):
    """The ids of the runs that have a need of this file."""
    content = path.read_bytes()
    return {
        run.header.id
        for run in store.runs()
        if path.parent == run.folder
        or any(
            store.layout.blobs.loose_path(a) == path or a in content for a, *_ in run.blob_uses()
        )
    }


def _judge(store, whole, users):
    try:
        now, report = _state(store.path), verify(store=store.path)
    except UnsupportedVersion:
        return "refused as a newer format"
    changed = {id for id in whole if now.get(id) != whole[id]}
    named = {problem.run for problem in report.problems}
    assert changed <= users, "a run that does not use the file changed"
    assert all({id, whole[id][0].label} & named for id in changed), "a silent change"
    return "harmless" if report.ok else "reported"


def damage(work, scale, rng):
    for form in "loose", "packed":
        store, tally = Store(work / form), Tally(f"a flipped bit or a cut file, {form}")
        put(store, ["shared", "first"], series="s")
        put(store, ["shared", "second"], series="s")
        put(store, ["own"], name="lone")
        seal("s", store=store.path)
        if form == "packed":
            store.pack()
            put(store, ["own"], name="again")
            put(store, [], name="empty")
            store.pack()
        whole = _state(store.path)
        paths = sorted(p for p in store.path.rglob("*") if p.is_file() and p.name != ".gitignore")
        users = {path: _users(store, path) for path in paths}
        for path in rng.choices(paths, k=math.ceil(5000 * scale)):
            content = path.read_bytes()
            rewrite(path, changed := corrupt(content, rng))
            with tally.trial(f"{path} as {changed.hex()[:400]}"):
                tally.outcomes[_judge(store, whole, users[path])] += 1
            rewrite(path, content)
        yield tally


def crowd(work, scale, rng):
    tally = Tally(f"{RECORDERS} recorders beside readers, `pack` and `rm`")
    with service() as url, chdir(work):
        put(Store(), ["shared", "first"], name="kept")
        before, over, calls = reading()["kept"], threading.Event(), max(10, int(300 * scale))

        def record(number):
            words = ["record", "--name", f"r{number}", "--tap", f"API={url}", "--"]
            words += agent(calls, f"seen{number}")
            with tally.trial(f"recorder {number}"):
                done = run([executable, "-m", "stillframe", *words], capture_output=True)
                assert done.returncode == 0, done.stderr

        def read():
            assert reading_of("kept") == before
            assert_verifies()

        def reading_of(name):
            [found] = Store().find(name)
            return found.summary, [found.entry(index) for index in range(len(before[1]))]

        def pack():
            put(Store(), ["shared", f"{rng.random()}"], series="passing")
            assert not Store().pack().damaged

        def remove():
            Store().remove(put(Store(), ["first", f"{rng.random()}"]))
            Store().remove(*[r for r in Store().lookup("passing") if r.head.is_finished][:-1])

        def repeat(job, name):
            while not over.wait(0.1):
                with tally.trial(name):
                    job()
                    tally.outcomes[name] += 1

        jobs = [(read, "readings"), (read, "readings"), (pack, "packs"), (remove, "removals")]
        others = [threading.Thread(target=repeat, args=job) for job in jobs]
        recorders = [threading.Thread(target=record, args=[n]) for n in range(RECORDERS)]
        for thread in *others, *recorders:
            thread.start()
        for thread in recorders:
            thread.join()
        over.set()
        for thread in others:
            thread.join()
        Store().pack()
        for number in range(RECORDERS):
            with tally.trial(f"run {number}"):
                seen = seen_by_agent(f"seen{number}")
                assert len(seen) == calls
                assert replies(*Store().find(f"r{number}")) == b"".join(seen)
                tally.outcomes["whole runs"] += 1
        with tally.trial("the end"):
            assert_verifies()
    yield tally
