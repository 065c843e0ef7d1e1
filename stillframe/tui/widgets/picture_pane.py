"""A pane that draws one picture. It does so in the background, so no text waits for it."""

from collections.abc import Sequence
from functools import partial
from typing import Any

from rich.segment import Segment
from rich.style import Style
from textual.content import Content
from textual.geometry import Size

from stillframe._core.evidence.base.text import escape_controls, one_line
from stillframe._core.evidence.run import Run
from stillframe.tui.background import BackgroundJob, run_in_background
from stillframe.tui.graphics import GraphicsWidget
from stillframe.tui.picture_drawing import Viewports, decode, draw_blocks, draw_outlines
from stillframe.tui.step_pictures import StepPicture
from stillframe.tui.widgets.row_view import Row, RowView
from stillframe.tui.wrapped_text import WrappedText


class PicturePane(RowView, can_focus=False):
    ALLOW_SELECT = False
    DEFAULT_CSS = """
    PicturePane { overflow: hidden hidden; scrollbar-gutter: auto; align-horizontal: center; }
    PicturePane > * { width: auto; height: auto; }
    """

    def __init__(self, graphics: GraphicsWidget | None) -> None:
        super().__init__()
        self._graphics = graphics
        self._picture: StepPicture | None = None
        self._viewports: Viewports | None = None
        self._requested_size = Size()
        self._rows: Sequence[Row] = ()

    @property
    def is_container(self) -> bool:
        """Textual lays out no child of a ScrollView, and real graphics are drawn by one."""
        return bool(self.children)

    def can_draw(self, picture: StepPicture) -> bool:
        """Blocks without colour would show nothing."""
        return not picture.why_absent and bool(self._graphics or not self.app.no_color)

    def show(self, picture: StepPicture | None, run: Run) -> None:
        """The last picture stays until this one is ready, so that stepping does not flicker."""
        if self._viewports is None or self._viewports.run is not run:
            self._viewports = Viewports(run)
        if picture == self._picture:
            return
        self._picture = picture
        if picture:
            self._start_drawing()
        else:
            self.workers.cancel_group(self, "Drawing")
            self._replace(())

    def on_mount(self) -> None:
        # Textual sends no Resize for a size that it has first worked out on demand.
        self.screen.screen_layout_refresh_signal.subscribe(self, self._fit_if_resized)

    def render_rows(self, rows: range) -> list[Row]:
        return [self._rows[y] if y < len(self._rows) else () for y in rows]

    def _fit_if_resized(self, _: object) -> None:
        if self._picture and self.size != self._requested_size:
            self._start_drawing()

    def _start_drawing(self) -> None:
        picture, viewports = self._picture, self._viewports
        self._requested_size = self.size
        if picture and viewports and self.size.area:
            draw = partial(self._draw, picture=picture, viewports=viewports, size=self.size)
            run_in_background(
                self, "Drawing", draw, on_done=self._show_drawn, on_error=self._show_error
            )

    def _draw(
        self, job: BackgroundJob, picture: StepPicture, viewports: Viewports, size: Size
    ) -> tuple[list[Row], Any, str]:
        """The rows of blocks, or else the pixels for the terminal's graphics, and the caption."""
        job.checkpoint()  # While a key is held down, no picture is decoded.
        decoded = decode(picture, viewports)
        job.checkpoint()
        remarks = [
            "partly covered" if picture.image.is_covered else "",
            picture.remark,
            "no outline fits" if picture.boxes and not decoded.regions else "",
            "w opens it",
            escape_controls(one_line(picture.address or "", 200)),
        ]
        caption = " · ".join(filter(None, remarks))
        if self._graphics:
            return [], draw_outlines(decoded), caption
        return draw_blocks(decoded, size.width - 2, size.height), None, caption

    def _show_drawn(self, drawn: tuple[list[Row], Any, str]) -> None:
        rows, pixels, caption = drawn
        self._replace([(Segment(" ", Style()), *row) for row in rows], caption)
        if self._graphics and pixels:
            self.mount(self._graphics(pixels))

    def _show_error(self, message: str) -> None:
        lines = WrappedText(escape_controls(message[:1000]), self.size.width - 1)
        lines.wrap_more(self.size.height)
        spans = (lines[row] for row in range(len(lines)))
        self._replace([(Segment(f" {lines.text[it.start : it.end]}", Style()),) for it in spans])

    def _replace(self, rows: Sequence[Row], caption: str = "") -> None:
        self._rows = rows
        self.border_title = Content.assemble(" ", ("Picture", "bold"), f"  {caption}".rstrip(), " ")
        if self.children:
            self.remove_children()
        self.refresh()
