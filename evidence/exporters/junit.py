"""JUnit XML, which CI services show as a list of tests."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from typing import Literal, NamedTuple
from xml.etree import ElementTree

from stillframe._core.evidence.base.text import escape_controls, one_line

CaseOutcome = Literal["passed", "failure", "error", "skipped"]
"""Each but `passed` is the name of an element. What was not checked is `skipped`."""

_NOT_IN_XML = re.compile("[\ufffe\uffff]")
_MAX_MESSAGE_LENGTH = 300


class JUnitCase(NamedTuple):
    suite: str
    name: str
    outcome: CaseOutcome
    detail: str = ""
    """Its first line is the message."""
    seconds: float | None = None


def format_junit(name: str, cases: Sequence[JUnitCase]) -> bytes:
    by_suite = defaultdict[str, list[JUnitCase]](list)
    for case in cases:
        by_suite[case.suite].append(case)
    root = ElementTree.Element("testsuites", _describe_group(name, cases))
    for suite_name, members in by_suite.items():
        suite = ElementTree.SubElement(root, "testsuite", _describe_group(suite_name, members))
        names = Counter[str]()
        for case in members:
            # Some services keep only one test of each name, which could be the one that passed.
            names[case.name] += 1
            suffix = f" ({names[case.name]})" if names[case.name] > 1 else ""
            suite.append(_to_element(case._replace(name=case.name + suffix)))
    ElementTree.indent(root)
    document: bytes = ElementTree.tostring(root, encoding="utf-8", xml_declaration=True)
    return document + b"\n"


def _describe_group(name: str, cases: Iterable[JUnitCase]) -> dict[str, str]:
    counts = Counter(case.outcome for case in cases)
    return {
        "name": _escape(name),
        "tests": str(counts.total()),
        "failures": str(counts["failure"]),
        "errors": str(counts["error"]),
        "skipped": str(counts["skipped"]),
    }


def _to_element(case: JUnitCase) -> ElementTree.Element:
    element = ElementTree.Element(
        "testcase", classname=_escape(case.suite), name=_escape(case.name)
    )
    if case.seconds is not None:
        element.set("time", f"{case.seconds:.3f}")
    if case.outcome != "passed":
        message = one_line(case.detail.partition("\n")[0], _MAX_MESSAGE_LENGTH)
        result = ElementTree.SubElement(element, case.outcome, message=_escape(message))
        result.text = _escape(case.detail)
    elif case.detail:
        ElementTree.SubElement(element, "system-out").text = _escape(case.detail)
    return element


def _escape(text: str) -> str:
    """Spell out what XML cannot hold. ElementTree escapes markup, and lets these through."""
    return _NOT_IN_XML.sub(lambda match: ascii(match[0])[1:-1], escape_controls(text))
