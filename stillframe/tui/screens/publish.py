"""Publishing in the background, and then the root and the hash of every file."""

import os
import re
import shlex
from itertools import count as counting
from pathlib import Path

from textual.app import ComposeResult
from textual.containers import Horizontal
from textual.widgets import Input, Label

from stillframe._core.evidence.base.text import count
from stillframe._core.redact.writing import Bundle, refuse_taken
from stillframe.tui import looks
from stillframe.tui.background import Job
from stillframe.tui.choices import Choices
from stillframe.tui.document import Document
from stillframe.tui.screens.text import TextScreen

PUBLISHING = "Publishing"


class PublishScreen(TextScreen):
    AUTO_FOCUS = "Input"

    def __init__(self, choices: Choices) -> None:
        super().__init__(f"Publish {choices.reference}")
        self._choices = choices

    def body(self) -> ComposeResult:
        folder = Input(_free_folder(self._choices.reference), compact=True)
        yield Horizontal(Label("Folder"), folder, id="folder")
        yield self.pager

    def on_mount(self) -> None:
        self.say("Enter publishes into that folder, which must be new or empty.")
        self.work("Finding secrets", self._choices.find, self._plan)

    def _plan(self, holed: set[str]) -> None:
        choices = self._choices
        hidden = [finding for finding in choices.listed() if finding.value in holed]
        unseen = sum(choices.verdict(finding) == "open" for finding in hidden)
        holes = count(sum(finding.count for finding in hidden), "hole")
        document = Document().field("slice", choices.slice_in_words() or "all of it")
        document.field("hidden", f"{count(len(hidden), 'value')}, in {holes}")
        document.field("unreviewed", unseen and f"{unseen:,} of those. They stay hidden.")
        document.field("shown", ", ".join(choices.policy.keep), looks.BAD)
        self.pager.show(document)

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool | None:
        return not (action == "back" and self.is_busy(PUBLISHING))

    def on_input_submitted(self, submitted: Input.Submitted) -> None:
        if self.is_busy(PUBLISHING) or not submitted.value.strip():
            return
        out = Path(os.path.expanduser(submitted.value.strip()))  # noqa: PTH111

        def publish(job: Job) -> tuple[Bundle, Path]:
            refuse_taken(out)
            with self._choices.drafted(job) as draft:
                policy = self._choices.save()
                return draft.write(out), policy

        self.say()
        self.stop("Finding secrets")
        self.work(PUBLISHING, publish, self._published)

    def _published(self, result: tuple[Bundle, Path]) -> None:
        bundle, policy = result
        holes = count(sum(finding.count for finding in bundle.hidden), "hole")
        what = f"{bundle.run_count} of {count(bundle.attempts, 'attempt')} in {bundle.folder}"
        check = shlex.join(["stillframe", "verify", str(bundle.folder), "--expect", bundle.root])
        # A series may grow, and then only its earlier root gives the same bytes.
        as_now = ("--root", bundle.root) if self._choices.is_of_series else ()
        again = self._choices.command("publish", policy, *as_now, "--out", "DIR")
        document = Document().line(f"✓ Published {what}, with {holes}.", looks.GOOD)
        document.field("root", bundle.root, looks.STRONG, width=0).line()
        document.line("Readers check it with:", looks.LABEL).line(check).line()
        document.line("This makes the same bytes. Keep the policy private:", looks.LABEL)
        document.line(again).line().line("SHA-256 of each file:", looks.LABEL)
        for name, digest in bundle.sums.items():
            document.add(f"{name:20} " if self.size.width > 90 else f"{name}\n  ")
            document.line(digest, looks.FAINT)
        self.query_one("#folder").display = False
        self.pager.show(document)
        self.pager.focus()
        self.viewer.parting += [f"Published {what}. Check it with: {check}", f"Again: {again}"]


def _free_folder(reference: str) -> str:
    stem = re.sub(r"\W+", "-", reference).strip("-") + "-evidence"
    names = (f"{stem}-{number}" if number > 1 else stem for number in counting(1))
    return next(name for name in names if not Path(name).exists())
