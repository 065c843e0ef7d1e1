"""Loads runs into a temporary SQLite database, and runs each claim's query on it."""

import json
import re
import sqlite3
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import closing
from pathlib import Path
from typing import Any

from msgspec.structs import asdict

from stillframe._core.evidence.audit.claims import Claim, LocatedClaim, compare_claim
from stillframe._core.evidence.audit.figures import AuditedFigures
from stillframe._core.evidence.base.errors import BadInput
from stillframe._core.evidence.base.limits import Limit
from stillframe._core.evidence.base.text import escape_controls, one_line
from stillframe._core.evidence.exporters.strict_json import dumps
from stillframe._core.evidence.importers.origin import record_of
from stillframe._core.evidence.run import Run

CLAIM_SECONDS = Limit("--max-claim-seconds", 10, "seconds")
CLAIM_MEMORY = Limit("--max-claim-memory", 256, "MB", 1 << 20)

_SCHEMA = """
pragma journal_mode = off;
pragma synchronous = off;
create table runs(name text, series text, passed integer, seconds real, data text);
create table events(run text, step integer, kind text, data text);
create index events_of_run on events(run, step);
"""
# The ways to read a column: by its name, by `*`, by a natural join, or by `IN table`.
_MAY_READ_DATA = re.compile(r"(?i)data|\*(?!\))|natural|\bin\b(?!\s*\()")
_TABLES_HINT = (
    "The tables are runs(name, series, passed, seconds, data) and events(run, step, kind, data)."
)


def check_claims(
    claims: Sequence[LocatedClaim], runs: Sequence[Run], figures: Sequence[AuditedFigures]
) -> Iterator[Claim]:
    with tempfile.TemporaryDirectory(prefix="stillframe-claims-") as folder:
        path = Path(folder) / "records.sqlite"
        with closing(sqlite3.connect(path)) as database, database:
            database.executescript(_SCHEMA)
            database.executemany(
                "insert into runs values (?,?,?,?,?)", map(_to_run_row, runs, figures)
            )
            queries = [it.query for _, it in claims if re.search(r"(?i)\bevents\b", it.query)]
            if queries:
                # Each prompt's data repeats its history, and most queries only count events.
                needs_data = any(map(_MAY_READ_DATA.search, queries))
                events = (event for run in runs for event in _to_event_rows(run, needs_data))
                database.executemany("insert into events values (?,?,?,?)", events)
        for place, claim in claims:
            value = _run_query(path, claim.query, f'{place} ("{one_line(claim.text, 60)}")')
            yield compare_claim(claim.text, claim.equals, value, place)


def _to_run_row(run: Run, figures: AuditedFigures) -> tuple[object, ...]:
    header, record = run.header, record_of(run)
    data = asdict(header) | asdict(run.summary) if record is None else record
    series = header.series and escape_controls(header.series)
    return escape_controls(header.label), series, figures.passed, figures.seconds, dumps(data)


def _to_event_rows(run: Run, needs_data: bool) -> Iterator[tuple[object, ...]]:
    name = escape_controls(run.header.label)
    for event in run.events():
        record = event.source.record if event.source else None
        data = dumps(event if record is None else record) if needs_data else None
        yield name, event.step, event.kind, data


def _run_query(database: Path, query: str, what: str) -> Any:
    """The one value that a query gives. `what` names the claim in an error."""
    script = Path(__file__).with_name("query_worker.py")
    limits = str(CLAIM_MEMORY.value), str(CLAIM_SECONDS.value)
    try:
        process = subprocess.run(
            [sys.executable, "-I", "-S", script, database.as_uri(), *limits],
            input=json.dumps(query).encode(),
            capture_output=True,
            timeout=CLAIM_SECONDS.value,
        )
    except subprocess.TimeoutExpired:
        raise CLAIM_SECONDS.refusal(f"The query of {what}") from None
    result = json.loads(process.stdout or "{}")
    if "value" in result:
        return result["value"]
    if "memory" in result:
        raise CLAIM_MEMORY.refusal(f"The query of {what}")
    lacks_arrows = "->" in query and sqlite3.sqlite_version_info < (3, 38)
    hint = (
        f"SQLite {sqlite3.sqlite_version} has no ->>: use json_extract."
        if lacks_arrows
        else _TABLES_HINT
    )
    error = result.get("error") or f"its process ended with {process.returncode}"
    raise BadInput(f"The query of {what} cannot be run: {error}. {hint}")
