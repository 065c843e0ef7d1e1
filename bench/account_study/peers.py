"""Hides what detect-secrets and Presidio find in a JSON list of texts: TEXTS OUT.

It runs in a Python that has both, and spaCy's en_core_web_lg. Both keep their default settings.
As stillframe does, a value that is found once is hidden everywhere.
"""

import json
import sys
import tempfile
from pathlib import Path

import tldextract
from detect_secrets import SecretsCollection
from detect_secrets.settings import default_settings
from presidio_analyzer import AnalyzerEngine

# Presidio's rule for e-mail addresses would download the list of public suffixes.
tldextract.extract = tldextract.TLDExtract(suffix_list_urls=())


def by_detect_secrets(lines):
    with tempfile.NamedTemporaryFile("w", suffix=".txt") as file, default_settings() as settings:
        # This filter would try each key at its vendor.
        settings.disable_filters(
            "detect_secrets.filters.common.is_ignored_due_to_verification_policies"
        )
        file.write("\n".join(lines))
        file.flush()
        secrets = SecretsCollection()
        secrets.scan_file(file.name)
        return {secret.secret_value for _, secret in secrets}


def by_presidio(lines):
    engine = AnalyzerEngine()
    pages = ("\n".join(lines[start : start + 40]) for start in range(0, len(lines), 40))
    return {page[it.start : it.end] for page in pages for it in engine.analyze(page, "en")}


texts = json.loads(Path(sys.argv[1]).read_text())
lines = list(dict.fromkeys(line for text in texts for line in text.splitlines()))
found = {"detect-secrets": by_detect_secrets(lines), "Presidio": by_presidio(lines)}
Path(sys.argv[2]).write_text(json.dumps({name: sorted(it) for name, it in found.items()}))
