"""Make viewer.svg from the demo recording: `python docs/pictures/viewer.py`."""

import asyncio
import io
import re
import tempfile
from pathlib import Path

from rich.console import Console
from rich.segment import Segment, Segments
from rich.terminal_theme import TerminalTheme

from stillframe._core.evidence.store import Store
from stillframe.demo import load_shipped_run
from stillframe.tui.app import Viewer
from stillframe.tui.target import ViewTarget

SIZE = 124, 32
PALETTE = "1b1d23 f2777a 7fd18b f0c674 7aa6f7 d699e8 5ccfe6 dcdfe4 5c6370"
COLOURS = [tuple(bytes.fromhex(colour)) for colour in PALETTE.split()]
THEME = TerminalTheme(COLOURS[0], COLOURS[7], COLOURS[:8], [COLOURS[8], *COLOURS[1:8]])


async def screen(store: Store) -> list[Segment]:
    viewer = Viewer(store, ViewTarget("demo", [load_shipped_run()]), step=2)
    async with viewer.run_test(size=SIZE) as pilot:
        for _ in "reading", "auditing", "drawing":
            await viewer.workers.wait_for_complete()
            await pilot.pause(0.5)
        rows = viewer.screen._compositor.render_strips()
    return [segment for row in rows for segment in (*row.simplify(), Segment.line())]


with tempfile.TemporaryDirectory() as empty:
    console = Console(width=SIZE[0], record=True, file=io.StringIO())
    console.print(Segments(asyncio.run(screen(Store(empty)))))
svg = console.export_svg(title="stillframe view demo --step 2", theme=THEME, unique_id="s")
# The picture asks for no font from the network, and needs no clipping.
svg = re.sub(r'(?s)@font-face \{.*?\}|<defs>.*?</defs>| clip-path="[^"]*"', "", svg)
svg = svg.replace("Fira Code,", "Menlo, Consolas, DejaVu Sans Mono,")
Path(__file__).with_suffix(".svg").write_text(re.sub(r"\n\s+", "\n", svg), "utf-8")
