import asyncio
import re

from textual.app import App

from stillframe.tui.styled_document import StyledDocument
from stillframe.tui.widgets.pager import Pager


def test_a_match_stays_in_view_when_the_pane_shrinks_with_no_resize_event():
    """When its map is stale, Textual lays out on demand, and sends no Resize for that layout."""

    async def run():
        app, pager, document = App(), Pager(), StyledDocument()
        document.add("\n".join(f"line {number}" for number in range(12)))
        async with app.run_test() as pilot:
            pager.styles.height = 20
            await app.mount(pager)
            pager.show(document)
            await pilot.pause()
            pager.styles.height = 4
            pager._check_refresh()
            app.screen._compositor._full_map_invalidated = True
            pager.scroll_to_match(re.compile("line 9"))
            await pilot.pause()
            await pilot.pause()
            return [pager.render_line(row).text.strip() for row in range(4)]

    assert asyncio.run(run()) == ["line 7", "line 8", "line 9", "line 10"]
