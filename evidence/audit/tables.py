"""The tables that claims are asked of, in a temporary file."""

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

from stillframe._core.evidence.audit.claims import Claim, ClaimQuery, compared
from stillframe._core.evidence.audit.figures import Row
from stillframe._core.evidence.base.errors import BadInput
from stillframe._core.evidence.base.limits import Limit
from stillframe._core.evidence.base.text import escape_controls, one_line
from stillframe._core.evidence.exporters.strict import dumps
from stillframe._core.evidence.importers.origin import record_of
from stillframe._core.evidence.run import Run

SECONDS = Limit("--max-claim-seconds", 10, "seconds")
MEMORY = Limit("--max-claim-memory", 256, "MB", 1 << 20)

_SCHEMA = """
pragma journal_mode = off;
pragma synchronous = off;
create table runs(name text, series text, passed integer, seconds real, data text);
create table events(run text, step integer, kind text, data text);
create index events_of_run on events(run, step);
"""
_TABLES = (
    "The tables are runs(name, series, passed, seconds, data) and events(run, step, kind, data)."
)


def check_claims(
    claims: Sequence[tuple[str, ClaimQuery]], runs: Sequence[Run], rows: Sequence[Row]
) -> Iterator[Claim]:
    """Each claim comes with its place."""
    with tempfile.TemporaryDirectory(prefix="stillframe-claims-") as folder:
        path = Path(folder) / "records.sqlite"
        with closing(sqlite3.connect(path)) as database, database:
            database.executescript(_SCHEMA)
            database.executemany("insert into runs values (?,?,?,?,?)", map(_run, runs, rows))
            if any(re.search(r"(?i)\bevents\b", claim.query) for _, claim in claims):
                events = (event for run in runs for event in _events(run))
                database.executemany("insert into events values (?,?,?,?)", events)
        for place, claim in claims:
            value = _ask(path, claim.query, f'{place} ("{one_line(claim.text, 60)}")')
            yield compared(claim.text, claim.equals, value, place)


def _run(run: Run, row: Row) -> tuple[object, ...]:
    header, record = run.header, record_of(run)
    data = asdict(header) | asdict(run.summary) if record is None else record
    series = header.series and escape_controls(header.series)
    return escape_controls(header.label), series, row.passed, row.seconds, dumps(data)


def _events(run: Run) -> Iterator[tuple[object, ...]]:
    name = escape_controls(run.header.label)
    for event in run.events():
        record = event.source.record if event.source else None
        yield name, event.step, event.kind, dumps(event if record is None else record)


def _ask(database: Path, query: str, what: str) -> Any:
    script = Path(__file__).with_name("query.py")
    limits = str(MEMORY.value), str(SECONDS.value)
    try:
        done = subprocess.run(
            [sys.executable, "-I", "-S", script, database.as_uri(), *limits],
            input=json.dumps(query).encode(),
            capture_output=True,
            timeout=SECONDS.value,
        )
    except subprocess.TimeoutExpired:
        raise SECONDS.refusal(f"The query of {what}") from None
    result = json.loads(done.stdout or "{}")
    if "value" in result:
        return result["value"]
    if "memory" in result:
        raise MEMORY.refusal(f"The query of {what}")
    is_old = "->" in query and sqlite3.sqlite_version_info < (3, 38)
    hint = f"SQLite {sqlite3.sqlite_version} has no ->>: use json_extract." if is_old else _TABLES
    error = result.get("error") or f"its process ended with {done.returncode}"
    raise BadInput(f"The query of {what} cannot be run: {error}. {hint}")
