"""What is in a folder that verifies, and is not covered by that verdict."""

import os
from collections.abc import Iterator, Sequence
from pathlib import Path

from msgspec import Struct

from stillframe._core.evidence.base.suggest import suggest
from stillframe._core.evidence.bundle import report_v2
from stillframe._core.evidence.bundle.checksums import SIGNATURE_FILE
from stillframe._core.evidence.bundle.manifest import Manifest
from stillframe._core.evidence.bundle.timestamps import Timestamp


class Unchecked(Struct, frozen=True):
    """Something that `verify` did not check."""

    what: str
    """A path in the folder, or `root`, or `labels`."""
    why: str

    def __str__(self) -> str:
        return f"Not checked: {self.what}. {self.why}"


def unchecked_in_bundle(
    folder: Path,
    manifest: Manifest,
    timestamps: Sequence[Timestamp],
    *,
    root_was_given: bool,
    signer_was_given: bool,
) -> Iterator[Unchecked]:
    if not root_was_given:
        yield Unchecked(
            "root",
            "With no --expect, this proves only that the bundle is consistent. Give the root "
            "that the author announced, to prove that nothing has changed since.",
        )
    if manifest.hidden:
        yield Unchecked(
            "labels",
            "They are the publisher's word: holes with one label may hide different values, and "
            "holes with two labels the same value.",
        )
    if manifest.derived.get("report.html") == 1:
        yield Unchecked(
            "report.html",
            "Its audit section is not covered: that is the publisher's word, and the `audit` "
            "command works it out again. The rest of the page follows from the records.",
        )
    if report_v2.RECIPE in manifest.derived.items() and not report_v2.has_known_page(folder):
        yield Unchecked(
            "report.html",
            "Its page is not one that this stillframe knows, so it could show anything. It is from "
            "a later release, or was edited. To read the records with a page of your own: "
            + suggest("view", folder, web=True, store=False),
        )
    if (folder / SIGNATURE_FILE).exists() and not signer_was_given:
        yield Unchecked(SIGNATURE_FILE, "Anyone can sign. Give --signer to check whose key it is.")
    for timestamp in timestamps:
        if not timestamp.time:
            yield Unchecked(
                timestamp.file,
                "Anyone can make a timestamp. Give its authority's root certificate with "
                "--timestamp-cert to check this one.",
            )
    yield from unlisted_folders(folder)


def unlisted_folders(folder: Path) -> Iterator[Unchecked]:
    """What no list of checksums covers: a `.git` at the top, and empty folders."""
    if os.path.lexists(folder / ".git"):
        yield Unchecked(".git", "Nothing in it was read, and no checksum covers it.")
    for parent, folders, files in os.walk(folder):
        name = Path(parent).relative_to(folder).as_posix()
        if not folders and not files:
            yield Unchecked(f"{name}/", "It is an empty folder, whose name no checksum covers.")
        folders[:] = sorted(it for it in folders if (name, it) != (".", ".git"))
