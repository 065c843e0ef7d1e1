"""What the publisher's audit found, as a bundle's report states it."""

from pathlib import Path

from stillframe._core.evidence.audit.one_run import audit_run
from stillframe._core.evidence.audit.results import Sheet
from stillframe._core.evidence.bundle.manifest import Manifest
from stillframe._core.evidence.bundle.run import BundleRun
from stillframe._core.evidence.report import NAME
from stillframe._core.evidence.report.v1.from_bundle import first_lines


def begin_report(folder: Path, manifest: Manifest) -> None:
    """Write the lines from which the recipe goes on. Only the bundle's own files are read."""
    sheet, found = Sheet(), []
    for number, attempt in enumerate(manifest.published, 1):
        one = audit_run(BundleRun(folder, manifest, attempt))
        sheet.merge(one.tallies, [], [])
        found += [(number, it.step or 0, it.about) for it in one.findings]
    tallies = {key: (it.held, it.failed, it.unchecked) for key, it in sheet.summed().items()}
    (folder / NAME).write_bytes(first_lines(tallies, found).encode())
