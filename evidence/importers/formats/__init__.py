"""The formats that are told from a file's content. One more is one file and one row of FORMATS."""

from collections.abc import Callable
from typing import NamedTuple

from stillframe._core.evidence.importers.draft import Drafts
from stillframe._core.evidence.importers.formats import (
    atif,
    browser_use,
    cassettes,
    exported,
    flows,
    har,
    inspect_logs,
    otel,
    playwright,
)
from stillframe._core.evidence.importers.records import Input


class Format(NamedTuple):
    name: str
    recognises: Callable[[Input], bool]
    read: Callable[[Input, Drafts], None]


FORMATS = (
    Format("ATIF", atif.recognises, atif.read),
    Format("an Inspect log", inspect_logs.recognises, inspect_logs.read),
    Format("a Playwright trace", playwright.recognises, playwright.read),
    Format("HAR", har.recognises, har.read),
    Format("mitmproxy flows", flows.recognises, flows.read),
    Format("OpenTelemetry spans", otel.recognises, otel.read),
    Format("a browser-use history", browser_use.recognises, browser_use.read),
    Format("a vcrpy cassette", cassettes.recognises, cassettes.read),
    Format("a stillframe export", exported.recognises, exported.read),
)
