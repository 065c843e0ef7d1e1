"""What recording and replaying cost, beside mitmdump and vcrpy in the same run.

Needs `mitmdump` on PATH, from an environment that also has vcrpy. Takes about seven minutes.
"""

import os
import re
import shutil
import subprocess
import sys
import tempfile
import time
from contextlib import chdir, contextmanager
from pathlib import Path
from statistics import median

TRAFFIC = Path(__file__).with_name("taps_traffic.py")
STILLFRAME = [sys.executable, "-m", "stillframe"]
ROUNDS = 3
# Without this, mitmproxy holds a stream back until its end. With it, it does not keep the body.
STREAMING = "--set", "stream_large_bodies=1"


def client(*arguments, python=sys.executable):
    # -I keeps stillframe's clock out of the client, which must read the real one.
    return [python, "-I", TRAFFIC, *map(str, arguments)]


def direct(url, *arguments, **options):
    return float(
        subprocess.check_output(client(*arguments, **options), env=os.environ | {"API": url})
    )


def stillframe(*arguments):
    """What the client measured, and the command's peak memory in MB."""
    with tempfile.TemporaryFile() as said:
        process = subprocess.Popen([*STILLFRAME, *arguments], stdout=subprocess.PIPE, stderr=said)
        printed = process.stdout.read()
        _, status, usage = os.wait4(process.pid, 0)
        if status:
            said.seek(0)
            sys.exit(said.read().decode())
    return float(printed), usage.ru_maxrss / (1e6 if sys.platform == "darwin" else 1e3)


def record(url, *arguments):
    return stillframe("record", "--tap", f"API={url}", "--", *client(*arguments))


@contextmanager
def running(command, pattern):
    env = os.environ | {"PYTHONUNBUFFERED": "1"}
    log = Path("running.log")
    log.unlink(missing_ok=True)
    with log.open("w") as sink, subprocess.Popen(command, stdout=sink, env=env) as process:
        try:
            while not (found := re.search(pattern, log.read_text())):
                assert process.poll() is None, command
                time.sleep(0.005)
            yield f"http://{found[1]}"
        finally:
            process.terminate()


def mitmdump(url, *flags):
    settings = "confdir=mitm", "flow_detail=0", "connection_strategy=lazy", "termlog_verbosity=info"
    command = ["mitmdump", "--mode", f"reverse:{url}@127.0.0.1:0", *flags]
    return running(command + [f"--set={s}" for s in settings], r"listening at (127.0.0.1:\d+)")


def through_mitm(url, flags, *arguments):
    with mitmdump(url, *flags) as address:
        return direct(address, *arguments)


def replaying(flows):
    return "--server-replay", flows, "--set", "server_replay_extra=kill"


def row(what, ours, peer, unit, beside):
    scale = 1000 if unit == "ms" else 1
    figures = (
        f"{value * scale:,.{0 if value * scale >= 100 else 2}f} {unit}" for value in (ours, peer)
    )
    print(f"| {what} | {' | '.join(figures)} | {ours / peer:.2f}× | {beside} |", flush=True)


def recording(url):
    for what, kind, count in [
        ("added to a 2 KB call", "small", 1000),
        ("added to a 200 KB call", "large", 200),
        ("added to a stream's first chunk", "stream", 200),
        ("added to a CDP message and its answer", "socket", 2000),
        ("calls a second, 16 at once", "parallel", 1600),
    ]:
        flags = "-w", "flows", *(STREAMING if kind == "stream" else ())
        rounds = [
            (
                direct(url, kind, count),
                record(url, kind, count)[0],
                through_mitm(url, flags, kind, count),
            )
            for _ in range(ROUNDS)
        ]
        bare, ours, peer = map(median, zip(*rounds, strict=True))
        if kind == "parallel":
            row(what, ours, peer, "/s", "mitmdump")
        else:
            row(what, ours - bare, peer - bare, "ms", "mitmdump")


def replay(url):
    each, memory = {}, {}
    for count in 100, 10_000, 100_000:
        _, recorded = record(url, "small", count)
        each[count], replayed = stillframe("replay", "last")
        memory[count] = {"record": recorded, "replay": replayed}
        if count <= 10_000:
            through_mitm(url, ("-w", "flows"), "small", count)
            peer = through_mitm(url, replaying("flows"), "small", count)
            row(f"a replayed call, of {count:,}", each[count], peer, "ms", "mitmdump")
    row("a replayed call, of 100,000", each[100_000], each[100], "ms", "itself, of 100")
    for command in "record", "replay":
        long, short = memory[100_000][command], memory[10_000][command]
        row(f"memory of `{command}`, 100,000 calls", long, short, "MB", "itself, 10,000")


def vcrpy(url):
    record(url, "small", 100)
    python = Path(shutil.which("mitmdump")).resolve().with_name("python")
    direct(url, "vcr", 100, "cassette.yaml", python=python)
    peer = direct(url, "vcr", 100, "cassette.yaml", python=python)
    row("a replayed call, of 100", stillframe("replay", "last")[0], peer, "ms", "vcrpy")


def start(url):
    def until_answered(run):
        began = time.monotonic()
        return run() - began

    record(url, "first", 5000)
    through_mitm(url, ("-w", "flows"), "first", 5000)
    ours = [until_answered(lambda: stillframe("replay", "last")[0]) for _ in range(ROUNDS)]
    peer = [until_answered(lambda: through_mitm(url, replaying("flows"), "first", 1)) for _ in ours]
    row("command to first answer, 5,000 calls", median(ours), median(peer), "s", "mitmdump")


def main():
    if not shutil.which("mitmdump"):
        sys.exit("mitmdump is not on PATH. docs/benchmarks.md says how to get it.")
    print("| what | stillframe | peer | ratio | peer is |\n|---|---:|---:|---:|---|")
    with (
        tempfile.TemporaryDirectory() as folder,
        chdir(folder),
        running(client("serve"), r"//(.+)\n") as url,
    ):
        os.environ["STILLFRAME_STORE"] = "store"
        for part in recording, replay, vcrpy, start:
            if part.__name__ in sys.argv[1:] or not sys.argv[1:]:
                part(url)


if __name__ == "__main__":
    main()
