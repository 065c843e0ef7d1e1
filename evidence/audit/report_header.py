"""Writes the first lines of a bundle's report, which state what the publisher's audit found."""

from pathlib import Path

from stillframe._core.evidence.audit.one_run import audit_run
from stillframe._core.evidence.audit.registry import built_in_checks
from stillframe._core.evidence.audit.results import Results
from stillframe._core.evidence.bundle.manifest import Manifest
from stillframe._core.evidence.bundle.report_v1 import render_preamble
from stillframe._core.evidence.bundle.run import BundleRun
from stillframe._core.evidence.report import NAME
from stillframe._core.evidence.report.v1.summary import STORY_LINKS


def write_audit_header(folder: Path, manifest: Manifest) -> None:
    """Audit the bundle's own files, and begin the report with the result.

    Only the report's own checks run, so that a bundle's bytes do not depend on what is installed.
    """
    checks = [check for check in built_in_checks() if check.name in ("whole", *STORY_LINKS)]
    results = Results()
    findings = []
    for number, attempt in enumerate(manifest.published, 1):
        audit = audit_run(BundleRun(folder, manifest, attempt), checks)
        results.merge(audit.tallies)
        findings += [(number, finding.step or 0, finding.about) for finding in audit.findings]
    tallies = {
        about: (counts.held, counts.failed, counts.unchecked)
        for about, counts in results.summarize(check.name for check in checks).items()
    }
    (folder / NAME).write_bytes(render_preamble(tallies, findings).encode())
