"""The rows of targets.py for recording and replaying, beside mitmdump and vcrpy."""

import os
import re
import shutil
import subprocess
import sys
import time
from contextlib import contextmanager
from pathlib import Path
from statistics import median

from bench.measuring import STILLFRAME, Row, stillframe

TRAFFIC = Path(__file__).resolve().with_name("taps_traffic.py")
ROUNDS = 3
WRITING = "-w", "flows"
REPLAYING = "--server-replay", "flows", "--set", "server_replay_extra=kill"
# Without this, mitmproxy holds a stream back until its end. With it, it does not keep the body.
STREAMING = "--set", "stream_large_bodies=1"


def client(*arguments, python=sys.executable):
    # -I keeps stillframe's clock out of the client, which must read the real one.
    return [python, "-I", TRAFFIC, *map(str, arguments)]


def direct(url, *arguments, **options):
    return float(
        subprocess.check_output(client(*arguments, **options), env=os.environ | {"API": url})
    )


def recorded(url, *arguments):
    """What the client measured, and the command's peak memory."""
    _, peak, figure = stillframe("record", "--tap", f"API={url}", "--", *client(*arguments))
    return float(figure), peak


def replayed():
    _, peak, figure = stillframe("replay", "last")
    return float(figure), peak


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


def service():
    return running(client("serve"), r"//(.+)\n")


def mitmdump(url, *flags):
    settings = "confdir=mitm", "flow_detail=0", "connection_strategy=lazy", "termlog_verbosity=info"
    command = ["mitmdump", "--mode", f"reverse:{url}@127.0.0.1:0", *flags]
    return running(command + [f"--set={s}" for s in settings], r"listening at (127.0.0.1:\d+)")


def through_mitm(url, flags, *arguments):
    with mitmdump(url, *flags) as address:
        return direct(address, *arguments)


def recording(url, scaled):
    for what, kind, count, target in [
        ("added to a 2 KB call", "small", 1000, 0.5),
        ("added to a 200 KB call", "large", 200, 1),
        ("added to a stream's first chunk", "stream", 200, 1),
        ("added to a CDP message and its answer", "socket", 2000, 1),
        ("calls a second, 16 at once", "parallel", 1600, 4),
    ]:
        flags, calls = (*WRITING, *(STREAMING if kind == "stream" else ())), (kind, scaled(count))
        rounds = [
            (direct(url, *calls), recorded(url, *calls)[0], through_mitm(url, flags, *calls))
            for _ in range(scaled(ROUNDS))
        ]
        bare, ours, peer = map(median, zip(*rounds, strict=True))
        if kind == "parallel":
            yield Row(what, ours, peer, "/s", "mitmdump", at_least=target)
        else:
            yield Row(what, 1e3 * (ours - bare), 1e3 * (peer - bare), "ms", "mitmdump", target)


def replay(url, scaled):
    for count in 100, scaled(5000):
        what = f"a replayed call, of {count:,}"
        recorded(url, "small", count)
        through_mitm(url, WRITING, "small", count)
        ours, peer = replayed()[0], through_mitm(url, REPLAYING, "small", count)
        yield Row(what, 1e3 * ours, 1e3 * peer, "ms", "mitmdump", 0.5)
        if count == 100:
            yield Row(what, 1e3 * ours, 1e3 * _with_vcrpy(url, count), "ms", "vcrpy")
    rounds = [
        (_until(_first_replayed), _until(lambda: through_mitm(url, REPLAYING, "first", 1)))
        for _ in range(scaled(ROUNDS))
    ]
    what = f"from the command to the first answer, of {count:,}"
    yield Row(what, *map(median, zip(*rounds, strict=True)), "s", "mitmdump", 0.33)


def _with_vcrpy(url, count):
    python = Path(shutil.which("mitmdump")).resolve().with_name("python")
    direct(url, "vcr", count, "cassette.yaml", python=python)  # The first time, it records.
    return direct(url, "vcr", count, "cassette.yaml", python=python)


def _first_replayed():
    """The client leaves after one call, so the replay ends as a divergence."""
    command = [*STILLFRAME, "replay", "last", "--", *client("first", 1)]
    return float(subprocess.run(command, capture_output=True).stdout)


def _until(answered):
    began = time.monotonic()
    return answered() - began


def growth(url, scaled):
    few, short, long = 100, scaled(10_000), scaled(100_000)
    each, peaks = {}, {}
    for count in few, short, long:
        _, peaks["record", count] = recorded(url, "small", count)
        each[count], peaks["replay", count] = replayed()
    what = f"a replayed call, of {long:,}"
    yield Row(what, 1e3 * each[long], 1e3 * each[few], "ms", f"one of {few}", 1.2)
    for command in "record", "replay":
        what = f"memory of `{command}`, on {long:,} calls"
        yield Row(what, peaks[command, long], peaks[command, short], "MB", f"on {short:,}", 1.2)
