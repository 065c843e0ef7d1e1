"""Speed and memory of `stillframe view` in a real 200×50 terminal, beside an empty Textual app.

Run `python -m bench.viewer [GB]`. A time runs from the start of the process, or from a key, until
the expected text has reached the terminal. The runs are scripted traffic in a temporary store.
"""

import fcntl
import json
import os
import pty
import select
import struct
import subprocess
import sys
import tempfile
import termios
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager
from statistics import median

from bench.measuring import megabytes
from stillframe._core.evidence.datamodel.entries import Chunk, End, Entry, Exit, Reply, Request
from stillframe._core.evidence.datamodel.events import Effect, Element, Snapshot, to_entry
from stillframe._core.evidence.run import Header
from stillframe._core.evidence.step_index.stored import read_and_index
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
            writer.append(*make_step(number, text))
        writer.finish(Exit(code=0), read=read_and_index)


class Terminal:
    def __init__(self, *arguments: str) -> None:
        self.screen, inside = pty.openpty()
        fcntl.ioctl(inside, termios.TIOCSWINSZ, struct.pack("HHHH", 50, 200, 2000, 1000))
        self.began = time.perf_counter()
        streams = dict.fromkeys(("stdin", "stdout", "stderr"), inside)
        self.process = subprocess.Popen([sys.executable, *arguments], **streams)
        os.close(inside)

    def time_until(self, text: str, keys: bytes = b"") -> float:
        """Milliseconds from the keys, or with none from the start, until the text is drawn."""
        if keys:
            while select.select([self.screen], [], [], 0.05)[0]:
                os.read(self.screen, 1 << 16)
            self.began = time.perf_counter()
            os.write(self.screen, keys)
        seen = b""
        while text.encode() not in seen:
            if not select.select([self.screen], [], [], 100)[0]:
                raise TimeoutError(f"{text} was never drawn")
            new = os.read(self.screen, 1 << 16)
            if b"\x1b[c" in new:  # As every terminal does, say what kind this is.
                os.write(self.screen, b"\x1b[?62c")
            seen = seen[-100:] + new
        return 1000 * (time.perf_counter() - self.began)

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


def main(gigabytes: float, row: Callable[..., None]) -> None:
    steps = int(gigabytes * 1000)
    with ProcessPoolExecutor(1) as pool:  # A child's peak of memory starts at its parent's.
        pool.submit(fill_store, steps).result()
    view = "-m", "stillframe", "view"
    apps = {"empty": ("-c", EMPTY_APP), "short": (*view, "short"), "long": (*view, "long")}
    opens = {name: [] for name in apps}
    draws = {name: [] for name in apps}
    for _ in range(OPENINGS):
        for name, arguments in apps.items():
            with open_terminal(*arguments) as terminal:
                opens[name].append(terminal.time_until("answer1z"))
                draws[name] += [terminal.time_until(f"answer{n + 2}z", b"j") for n in range(STEPS)]
    for what, times in ("Open", opens), ("Draw the next step", draws):
        empty, short, long = (median(times[name]) for name in apps)
        row(f"{what}, 10 steps", f"{short:.0f} ms", f"{empty:.0f} ms")
        row(f"{what}, 10,000 steps", f"{long:.0f} ms ({long / short:.2f}× that of 10)")
    with open_terminal(*apps["long"]) as terminal:
        terminal.time_until("answer1z")
        row(
            "Reach step 10,000, just after opening",
            f"{terminal.time_until('answer10000z', b'G'):,.0f} ms",
        )
        back = [terminal.time_until(f"answer{9999 - n}z", b"k") for n in range(STEPS)]
        row("Draw a step there", f"{median(back):.0f} ms")
    with open_terminal(*view, "wide") as terminal:
        row("Open a step with a 5 MB page and prompt", f"{terminal.time_until('answer1z'):,.0f} ms")
        turns = [terminal.time_until("catalogue", PAGE_DOWN) for _ in range(PAGES)]
        row("Turn a page in it", f"{median(turns):.0f} ms, at worst {max(turns):.0f} ms")
        row("Jump to its last line", f"{terminal.time_until('lastline', END):.0f} ms")
    with open_terminal(*apps["empty"]) as terminal:
        terminal.time_until("answer1z")
        floor = terminal.stop_and_measure_memory()
    with open_terminal(*view, "large") as terminal:
        row(f"Open a run of {gigabytes:g} GB", f"{terminal.time_until('answer1z'):,.0f} ms")
        row("Reach its last step", f"{terminal.time_until(f'answer{steps}z', b'G') / 1000:.1f} s")
        row(
            "Peak memory by then", f"{terminal.stop_and_measure_memory():.0f} MB", f"{floor:.0f} MB"
        )


if __name__ == "__main__":
    print("| | stillframe view | an empty Textual app |\n|---|---:|---:|")
    with tempfile.TemporaryDirectory() as folder:
        os.environ |= {"STILLFRAME_STORE": folder, "TERM": "xterm-256color"}
        main(
            float(sys.argv[1]) if sys.argv[1:] else 2,
            lambda what, ours, peer="": print(f"| {what} | {ours} | {peer} |", flush=True),
        )
