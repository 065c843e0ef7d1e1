"""The actions that open a step's picture, or its run's report, in the user's browser."""

import io
from collections.abc import Callable
from functools import partial
from importlib.util import find_spec
from pathlib import Path

from stillframe._core.evidence.base.errors import BadInput
from stillframe._core.evidence.datamodel.pictures import find_suffix
from stillframe._core.evidence.run import Run
from stillframe.browser_files import open_in_browser, write_private_file
from stillframe.tui.background import BackgroundJob
from stillframe.tui.picture_drawing import Viewports, decode, draw_outlines, read_file
from stillframe.tui.screens.base import BaseScreen
from stillframe.tui.step_pictures import StepPicture
from stillframe.tui.workspace import Workspace


class BrowserActions:
    def __init__(self, screen: BaseScreen, workspace: Workspace) -> None:
        self._screen = screen
        self._workspace = workspace

    def open_picture(self, picture: StepPicture | None, run: Run) -> None:
        if picture:
            self._open(
                f"Opening the picture of {run.header.label}", partial(_write_picture, picture, run)
            )
        else:
            self._screen.show_status("This step has no picture.")

    def open_report(self, run: Run, step: int) -> None:
        def write() -> Path:
            from stillframe._api.report import html  # Slow to import.

            pieces = html([run], self._workspace.store, step=step or None)
            return write_private_file(map(str.encode, pieces), ".html")

        self._open("Writing the report", write)

    def _open(self, job_name: str, write: Callable[[], Path]) -> None:
        def work(_: BackgroundJob) -> str:
            path = write()
            self._workspace.written_files.append(path)
            if open_in_browser(path):
                return f"Opened {path} in your browser."
            return f"No browser was found. The file is {path}"

        self._screen.start_job(job_name, work, self._screen.show_long_status)


def _write_picture(picture: StepPicture, run: Run) -> Path:
    file = read_file(picture)
    if picture.boxes and find_spec("PIL"):
        outlined = io.BytesIO()
        draw_outlines(decode(picture, Viewports(run))).save(outlined, "PNG")
        file = outlined.getvalue()
    # The suffix comes from the bytes, so a browser never takes a recorded text for a page.
    if not (suffix := find_suffix(file)):
        raise BadInput("This picture is damaged, or of an unknown format.")
    return write_private_file([file], f".{suffix}")
