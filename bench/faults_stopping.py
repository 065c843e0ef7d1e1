"""Commands that are killed at a random moment, or that fail at one of their writes."""

import errno
import math
import os
import resource
import signal
import stat
import sys
import time

from bench.faults_scene import Scene, Tally, agent, command, service

# Audit events, each with the test of whether its arguments make it a write.
WRITES = {
    "open": lambda path, mode, flags: flags & os.O_CREAT or flags & os.O_RDWR,
    "os.mkdir": lambda path, *_: not os.path.isdir(path),  # noqa: PTH112
    "os.rename": lambda *_: True,
    "os.remove": lambda *_: True,
    "os.rmdir": lambda *_: True,
}
NEEDS_ROOM = {"open", "os.mkdir"}


def kills(work, scale, rng):
    with service() as url:
        scene = Scene(work, url)
        for name, words in scene.commands.items():
            tally = Tally(f"`kill -9` of `{name}` at a random moment")
            if name == "record":
                words = [*words[: words.index("--") + 1], *agent(100)]
            with scene.fresh():
                start = time.monotonic()
                command(words)
                span = time.monotonic() - start
            while tally.outcomes["killed"] < math.ceil(1000 / len(scene.commands) * scale):
                delay = rng.uniform(0, span)
                with scene.fresh():
                    result = command(words, kill_after=delay)
                    if result.code != -signal.SIGKILL:  # It ended first, so this is no trial.
                        span *= 0.95
                        continue
                    tally.outcomes["killed"] += 1
                    with tally.trial(f"after {delay:.4f} s"):
                        scene.check(name, is_done=False)
            yield tally


class Fault:
    """Strikes at the Nth write of this process: a file made, written, synced, moved or deleted."""

    def __init__(self, kind, at):
        self._kind, self._left = kind, at

    def __call__(self):
        self._process = os.getpid()
        sys.dont_write_bytecode = True
        sys.addaudithook(self._audit)
        os.write, os.fsync = self._watched(os.write), self._watched(os.fsync)

    def _audit(self, event, arguments):
        if event in WRITES and not isinstance(arguments[0], int) and WRITES[event](*arguments):
            self._point(event)

    def _watched(self, call):
        def watched(descriptor, *rest):
            mode = os.fstat(descriptor).st_mode
            if stat.S_ISREG(mode) or stat.S_ISDIR(mode):
                self._point(call.__name__)
            return call(descriptor, *rest)

        return watched

    def _point(self, event):
        if os.getpid() != self._process:
            return
        self._left -= 1
        if self._kind == "count":
            print("(write)", file=sys.stderr)
        elif self._left == 0 and self._kind == "`kill -9`":
            os.killpg(0, signal.SIGKILL)  # `run_forked` has made it a group of its own.
        elif self._left == 0 and self._kind == "a failing write":
            raise OSError(errno.EIO, os.strerror(errno.EIO))
        elif self._left <= 0 and self._kind == "a full disk":
            # From here on the kernel refuses to let any file grow, whatever layer writes it.
            resource.setrlimit(resource.RLIMIT_FSIZE, (0, resource.RLIM_INFINITY))
            if event in NEEDS_ROOM:
                raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))


def writes(work, scale, rng):
    with service() as url:
        scene, points = Scene(work, url), []
        for name, words in scene.commands.items():
            with scene.fresh():
                result = command(words, first=Fault("count", 0))
            found = result.output.count("(write)")
            assert found and result.code == 0, result.output
            points += [(name, at) for at in range(1, found + 1)]
        for kind in "a full disk", "a failing write", "`kill -9`":
            tally = Tally(f"{kind} at each write of those six commands")
            for name, at in rng.sample(points, math.ceil(len(points) * min(scale, 1))):
                with scene.fresh():
                    result = command(scene.commands[name], first=Fault(kind, at), timeout=60)
                    tally.outcomes[OUTCOMES.get(result.code, "stopped with a message")] += 1
                    with tally.trial(f"{name}, write {at}, which said {result.output[-900:]!r}"):
                        _check_output(kind, result)
                        scene.check(name, is_done=result.code == 0)
            yield tally


OUTCOMES = {0: "done all the same", -signal.SIGKILL: "killed"}


def _check_output(kind, result):
    assert "Traceback" not in result.output
    assert result.code in ((0, -signal.SIGKILL) if kind == "`kill -9`" else (0, 2)), result.code
    assert result.code <= 0 or "stillframe: " in result.output
