"""Speed and memory of `stillframe view` in a real 200×50 terminal, beside an empty Textual app.

`python -m bench.viewer [GB]` makes scripted runs in a temporary store, the largest of that size.
`python -m bench.viewer --run NAME` measures a run of the current store instead. A time runs from
the start of the process, or from a key, until the expected text has reached the terminal.
"""

import argparse
import fcntl
import json
import os
import pty
import re
import select
import struct
import subprocess
import sys
import tempfile
import termios
import time
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager
from statistics import median

from bench.measuring import megabytes
from stillframe._core.evidence.datamodel.describe import answer_text
from stillframe._core.evidence.datamodel.entries import Chunk, End, Entry, Exit, Reply, Request
from stillframe._core.evidence.datamodel.events import Effect, Element, Snapshot, to_entry
from stillframe._core.evidence.run import Header
from stillframe._core.evidence.step_index.stored import find_step, index_steps, read_and_index
from stillframe._core.evidence.store import Store

EMPTY_APP = """
from textual.app import App
from textual.widgets import Static
class Empty(App):
    step = 1
    def compose(self): yield Static("answer1z")
    def key_j(self):
        self.step += 1
        self.query_one(Static).update(f"answer{self.step}z")
Empty().run()
"""
VIEW = "-m", "stillframe", "view"
OPENINGS, STEPS, PAGES = 5, 9, 40
PAGE_DOWN, END = b"\x1b[6~", b"\x1b[F"


def make_page(size: int) -> str:
    line = '  - link "Item {0} of the catalogue, £{0}.99" [ref=e{0}]'
    return "\n".join(line.format(number) for number in range(size // 60)) + "\nlastline"


def make_step(number: int, text: str) -> list[Entry]:
    message = {"role": "user", "content": f"Step {number}\n{text}"}
    choice = {"message": {"role": "assistant", "content": f"answer{number}z"}}
    reply = {"choices": [choice], "usage": {"prompt_tokens": number, "completion_tokens": 9}}
    asked = json.dumps({"model": "scripted", "messages": [message]}).encode()
    return [
        to_entry(Snapshot(url=f"https://shop.example/{number}", text=text)),
        Request(call=number, tap="M", method="POST", target="/v1/chat/completions", body=asked),
        Reply(call=number, status=200),
        Chunk(call=number, body=json.dumps(reply).encode()),
        End(call=number, time=number % 7),
        to_entry(Effect(action="click", element=Element(id="e3", role="link", name="Item 3"))),
    ]


def store_run(store: Store, name: str, steps: int, page_size: int) -> None:
    text = make_page(page_size)
    with store.begin(Header(name=name)) as writer:
        for number in range(1, steps + 1):
            writer.append(*make_step(number, text.replace("catalogue", f"catalogue {number}")))
        writer.finish(Exit(code=0), read=read_and_index)


class Terminal:
    def __init__(self, *arguments: str) -> None:
        self.screen, inside = pty.openpty()
        fcntl.ioctl(inside, termios.TIOCSWINSZ, struct.pack("HHHH", 50, 200, 2000, 1000))
        self.began = time.perf_counter()
        streams = dict.fromkeys(("stdin", "stdout", "stderr"), inside)
        self.process = subprocess.Popen([sys.executable, *arguments], **streams)
        os.close(inside)

    def time_until(self, *texts: str, keys: bytes = b"") -> float:
        """Milliseconds from the keys, or with none from the start, until the texts are drawn."""
        if keys:
            self.wait_until_quiet(0.1)
            self.began = time.perf_counter()
            os.write(self.screen, keys)
        seen, missing = b"", list(texts)
        while missing := [text for text in missing if text.encode() not in seen]:
            if not select.select([self.screen], [], [], 100)[0]:
                raise TimeoutError(f"{missing[0]} was never drawn")
            new = os.read(self.screen, 1 << 16)
            if b"\x1b[c" in new:  # As every terminal does, say what kind this is.
                os.write(self.screen, b"\x1b[?62c")
            seen = seen[-100:] + new
        return 1000 * (time.perf_counter() - self.began)

    def wait_until_quiet(self, seconds: float) -> None:
        while select.select([self.screen], [], [], seconds)[0]:
            os.read(self.screen, 1 << 16)

    def stop_and_measure_memory(self) -> float:
        """End the process, and give its peak of resident memory."""
        self.process.terminate()
        usage = os.wait4(self.process.pid, 0)[2]
        self.process.returncode = 0
        return megabytes(usage.ru_maxrss)


@contextmanager
def open_terminal(*arguments: str) -> Iterator[Terminal]:
    terminal = Terminal(*arguments)
    try:
        yield terminal
    finally:
        terminal.process.kill()
        terminal.process.wait()
        os.close(terminal.screen)


def fill_store(large_steps: int) -> None:
    store = Store()
    store_run(store, "short", 10, 2000)
    store_run(store, "long", 10_000, 2000)
    store_run(store, "wide", 1, 5_000_000)
    store_run(store, "large", large_steps, 500_000)


def find_ends(name: str) -> list[tuple[int, list[str]]]:
    """The number of the first step and of the last, each with texts that show it is drawn."""
    [run] = Store().find(name)
    if not find_step(run, 1):
        index_steps(run)
    ends = []
    for number in 1, run.summary.steps or 1:
        step = find_step(run, number) or next(it for it in run.steps() if it.number == number)
        words = re.findall(r"\w{3,20}", answer_text(step.response)) if step.response else []
        ends.append((number, [f"step {number:,} of", *words[:1]]))
    return ends


def row(what: str, ours: str, peer: str = "") -> None:
    print(f"| {what} | {ours} | {peer} |", flush=True)


def measure_empty_app(openings: int) -> tuple[str, str, str]:
    """The time to open, the time to draw, and the peak memory."""
    opens, draws, peaks = [], [], []
    for _ in range(openings):
        with open_terminal("-c", EMPTY_APP) as terminal:
            opens.append(terminal.time_until("answer1z"))
            draws += [terminal.time_until(f"answer{n + 2}z", keys=b"j") for n in range(STEPS)]
            peaks.append(terminal.stop_and_measure_memory())
    return f"{median(opens):.0f} ms", f"{median(draws):.0f} ms", f"{median(peaks):.0f} MB"


def measure_ends(name: str, openings: int, empty: tuple[str, str, str]) -> None:
    with ProcessPoolExecutor(1) as pool:  # A child's peak of memory starts at its parent's.
        (_, first_texts), (last, last_texts) = pool.submit(find_ends, name).result()
    firsts, lasts, jumps, draws = [], [], [], []
    for _ in range(openings):
        with open_terminal(*VIEW, name) as terminal:
            firsts.append(terminal.time_until(*first_texts))
            jumps.append(terminal.time_until(*last_texts, keys=b"G"))
        with open_terminal(*VIEW, name, "--step", str(last)) as terminal:
            lasts.append(terminal.time_until(*last_texts))
            earlier = range(last - 1, 0, -1)[:STEPS]
            draws += [terminal.time_until(f"step {n:,} of", keys=b"k") for n in earlier]
    first, of = median(firsts), f"of {last:,}"
    row(f"Open the first step {of}", f"{first:,.0f} ms", empty[0])
    row(f"Open the last step {of}", f"{median(lasts):,.0f} ms ({median(lasts) / first:.2f}×)")
    row(f"Go to the last step {of}, just after opening", f"{median(jumps):,.0f} ms")
    if draws:
        row("Draw a step there", f"{median(draws):.0f} ms", empty[1])
    with open_terminal(*VIEW, name, "--step", str(last)) as terminal:
        terminal.time_until(*last_texts)
        terminal.time_until("Search", keys=b"/")
        time.sleep(1)  # Until the dialog has the focus.
        terminal.time_until("is nowhere in this run", keys=b"no such words\r")
        terminal.wait_until_quiet(3)  # The status line counts the seconds of any job.
        peak = terminal.stop_and_measure_memory()
    row("Peak memory, after reading and searching all of it", f"{peak:.0f} MB", empty[2])


def measure_scripted_runs(gigabytes: float) -> None:
    steps = max(2, int(gigabytes * 1000))
    openings = OPENINGS if gigabytes >= 1 else 1
    with ProcessPoolExecutor(1) as pool:
        pool.submit(fill_store, steps).result()
    empty = measure_empty_app(openings)
    opens, draws = [], []
    for _ in range(openings):
        with open_terminal(*VIEW, "short") as terminal:
            opens.append(terminal.time_until("answer1z"))
            draws += [terminal.time_until(f"step {n + 2} of", keys=b"j") for n in range(STEPS)]
    row("Open a run of 10 steps", f"{median(opens):.0f} ms", empty[0])
    row("Draw the next step", f"{median(draws):.0f} ms", empty[1])
    measure_ends("long", openings, empty)
    with open_terminal(*VIEW, "wide") as terminal:
        row("Open a step with a 5 MB page and prompt", f"{terminal.time_until('answer1z'):,.0f} ms")
        turns = [terminal.time_until("catalogue", keys=PAGE_DOWN) for _ in range(PAGES)]
        row("Turn a page in it", f"{median(turns):.0f} ms, at worst {max(turns):.0f} ms")
        row("Jump to its last line", f"{terminal.time_until('lastline', keys=END):.0f} ms")
    with open_terminal(*VIEW, "large") as terminal:
        row(f"Open a run of {gigabytes:g} GB", f"{terminal.time_until('answer1z'):,.0f} ms")
        row("Reach its last step", f"{terminal.time_until(f'answer{steps}z', keys=b'G'):,.0f} ms")
        terminal.wait_until_quiet(3)
        row(
            "Peak memory, after reading it",
            f"{terminal.stop_and_measure_memory():.0f} MB",
            empty[2],
        )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("gigabytes", nargs="?", type=float, default=2)
    parser.add_argument("--run", metavar="NAME")
    arguments = parser.parse_args()
    os.environ["TERM"] = "xterm-256color"
    print("| | stillframe view | an empty Textual app |\n|---|---:|---:|")
    if arguments.run:
        measure_ends(arguments.run, OPENINGS, measure_empty_app(OPENINGS))
    else:
        with tempfile.TemporaryDirectory() as folder:
            os.environ["STILLFRAME_STORE"] = folder
            measure_scripted_runs(arguments.gigabytes)
