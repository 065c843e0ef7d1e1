"""Makes viewer.svg: ./dev run python docs/pictures/viewer.py [STORE]

Without a store that has the run `books`, it records one, as report.py does. The step's picture is
set into the SVG where a terminal with graphics would draw it.
"""

import asyncio
import base64
import io
import re
import sys
import tempfile
from pathlib import Path

from books import record_books
from PIL.Image import Image
from rich.console import Console
from rich.segment import Segment, Segments
from rich.terminal_theme import TerminalTheme
from textual.geometry import Region
from textual.widgets import Static

from stillframe._core.evidence.store import Store
from stillframe.tui.app import Viewer
from stillframe.tui.target import ViewTarget

CELL_WIDTH, CELL_HEIGHT = 12.2, 24.4  # In Rich's SVG.
SIZE = 124, 40
PALETTE = "1b1d23 f2777a 7fd18b f0c674 7aa6f7 d699e8 5ccfe6 dcdfe4 5c6370"
COLOURS = [tuple(bytes.fromhex(colour)) for colour in PALETTE.split()]
THEME = TerminalTheme(COLOURS[0], COLOURS[7], COLOURS[:8], [COLOURS[8], *COLOURS[1:8]])


async def draw_screen(store: Store) -> tuple[list[Segment], Image, Region]:
    """The screen's text, the outlined picture, and the cells of its pane."""
    pictures = []
    target = ViewTarget("books", store.find("books"))
    viewer = Viewer(store, target, step=2, graphics=lambda it: pictures.append(it) or Static())
    async with viewer.run_test(size=SIZE) as pilot:
        for _ in "reading", "auditing", "drawing":
            await viewer.workers.wait_for_complete()
            await pilot.pause(0.5)
        rows = viewer.screen._compositor.render_strips()
        pane = viewer.screen.query_one("PicturePane").content_region
    segments = [segment for row in rows for segment in (*row.simplify(), Segment.line())]
    return segments, pictures[-1], pane


def format_image(picture: Image, pane: Region) -> str:
    picture.save(file := io.BytesIO(), "WEBP")
    url = f"data:image/webp;base64,{base64.b64encode(file.getvalue()).decode()}"
    place = f'x="{pane.x * CELL_WIDTH:.0f}" y="{pane.y * CELL_HEIGHT:.0f}"'
    size = f'width="{pane.width * CELL_WIDTH:.0f}" height="{pane.height * CELL_HEIGHT:.0f}"'
    return f'<image {place} {size} href="{url}"/>'


with tempfile.TemporaryDirectory() as scratch:
    folder = Path(sys.argv[1] if sys.argv[1:] else scratch)
    if not sys.argv[1:]:
        record_books(folder)
    segments, picture, pane = asyncio.run(draw_screen(Store(folder)))
console = Console(width=SIZE[0], record=True, file=io.StringIO())
console.print(Segments(segments))
svg = console.export_svg(title="stillframe view books --step 2", theme=THEME, unique_id="s")
svg = svg.replace('<g class="s-matrix">', format_image(picture, pane) + '<g class="s-matrix">')
# The picture asks for no font from the network, and needs no clipping.
svg = re.sub(r'(?s)@font-face \{.*?\}|<defs>.*?</defs>| clip-path="[^"]*"', "", svg)
svg = svg.replace("Fira Code,", "Menlo, Consolas, DejaVu Sans Mono,")
Path(__file__).with_suffix(".svg").write_text(re.sub(r"\n\s+", "\n", svg), "utf-8")
