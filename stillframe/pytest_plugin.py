"""The pytest plug-in: a test marked `stillframe` is recorded once, and replayed from then on.

pytest loads this in every project where stillframe is installed, so it imports little until a
marked test runs.
"""

import hashlib
import os
import re
from collections.abc import Generator, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pytest

import stillframe

if TYPE_CHECKING:
    from stillframe._api.record import Block

_BLOCK: "pytest.StashKey[Block]" = pytest.StashKey()
_PASSED = pytest.StashKey[bool]()
_RECORD_OPTIONS = ("taps", "proxy")
_REPLAY_OPTIONS = ("strict", "real_time", "any_order", "ignore", "volatile")


def pytest_addoption(parser: pytest.Parser) -> None:
    parser.addoption("--stillframe-record", action="store_true", help="record marked tests anew")


def pytest_configure(config: pytest.Config) -> None:
    marker = (
        "stillframe(taps={}, proxy=[], strict=False, real_time=False, any_order=False, ignore=[], "
        "volatile=[]): record once, and replay from then on"
    )
    config.addinivalue_line("markers", marker)


def _recording_path(item: pytest.Item) -> Path:
    name = item.nodeid.partition("::")[2].replace("::", ".")
    if not re.fullmatch(r"[\w.]{1,100}", name, re.ASCII):
        digest = hashlib.sha256(name.encode()).hexdigest()[:8]
        name = re.sub(r"[^\w.]+", "-", name, flags=re.ASCII)[:80].strip("-") + f"-{digest}"
    return item.path.parent / "recordings" / item.path.stem / f"{name}.frames"


@pytest.fixture(autouse=True)
def _stillframe(request: pytest.FixtureRequest) -> Iterator[None]:
    """Record or replay a marked test. It runs first, so other fixtures' clients find the taps."""
    item = request.node
    marker = item.get_closest_marker("stillframe")
    if not marker:
        yield
        return
    path = _recording_path(item)
    options = dict(marker.kwargs)
    replay_options = {name: options.pop(name) for name in _REPLAY_OPTIONS if name in options}
    if marker.args or options.keys() - _RECORD_OPTIONS:
        message = (
            'The marker takes taps, proxy and strict by name, as in taps={"NAME": "URL"}, and '
            "also real_time, any_order, ignore and volatile."
        )
        pytest.fail(message, pytrace=False)
    must_record = request.config.getoption("--stillframe-record")
    is_ci = os.environ.get("CI", "").lower() not in ("", "0", "false")
    if path.exists() and not must_record:
        yield from _replay(item, path, replay_options)
    elif must_record or not is_ci:
        folder = request.getfixturevalue("tmp_path_factory").mktemp("stillframe")
        yield from _record(item, path, folder, options)
    else:
        message = (
            f"{path} is missing, and CI never goes live. Run the test outside CI and commit it."
        )
        pytest.fail(message, pytrace=False)


def _record(item: pytest.Item, path: Path, folder: Path, options: dict[str, Any]) -> Iterator[None]:
    with stillframe.record(store=stillframe.Store(folder), **options) as block:
        yield
    if item.stash.get(_PASSED, False) and block.run:
        from stillframe._core.evidence.store.single_file import write_single_file

        write_single_file(block.run, path)


def _replay(item: pytest.Item, path: Path, options: dict[str, Any]) -> Iterator[None]:
    try:
        with stillframe.replay(path, **options) as block:
            item.stash[_BLOCK] = block
            yield
    except stillframe.Diverged as diverged:
        if item.stash.get(_PASSED, True):  # A test that failed has said so already.
            _fail_with_hint(diverged)
    else:
        from stillframe._api.record import list_reservations

        if block.result:  # Properties reach the summary from xdist's workers, and JUnit files.
            item.user_properties += (("stillframe", it) for it in list_reservations(block.result))


def _fail_with_hint(diverged: "stillframe.Diverged") -> None:
    lines = [str(diverged), *_list_unseen_causes(diverged)]
    lines.append("If the change is meant, record it anew: pytest --stillframe-record")
    raise pytest.fail.Exception("\n".join(lines), pytrace=False) from None


def _list_unseen_causes(diverged: "stillframe.Diverged") -> Iterator[str]:
    """What was settled before the test began is new in each run, and recording again is no help."""
    first = diverged.divergences[0]
    if first.flags:
        options: dict[str, list[str]] = {}
        for flag, value in first.flags:
            options.setdefault(flag.removeprefix("--"), []).append(value)
        arguments = ", ".join(f"{name}={values!r}" for name, values in options.items())
        yield (
            "A value that is made before the test begins, as at import, is not followed. Make it "
            f"in the test or a function-scoped fixture, or give the marker {arguments}"
        )
    recorded = re.findall(r"\w+", " ".join(it.first or "" for it in first.differences))
    now = re.findall(r"\w+", " ".join(it.second or "" for it in first.differences))
    if recorded != now and sorted(recorded) == sorted(now):
        yield "Only the order differs. If it is a set's, sort it, or always set PYTHONHASHSEED=0."


@pytest.hookimpl(wrapper=True)
def pytest_runtest_call(item: pytest.Item) -> Generator[None, None, None]:
    """Report a miss as a failure of the test, and not of its teardown, even if it was swallowed."""
    try:
        yield
    finally:
        block = item.stash.get(_BLOCK, None)
        if block and (diverged := block.error_for_misses()):
            _fail_with_hint(diverged)


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(
    item: pytest.Item,
) -> Generator[None, pytest.TestReport, pytest.TestReport]:
    """Note whether the test passed. A unittest case raises nothing, so only its report tells."""
    report = yield
    if report.when == "call":
        item.stash[_PASSED] = item.stash.get(_PASSED, True) and report.passed
    return report


def pytest_terminal_summary(terminalreporter: "pytest.TerminalReporter") -> None:
    """Name the tests whose replay passed on a guess, or left something unchecked."""
    lines = [
        f"{report.nodeid}: {value}"
        for report in terminalreporter.stats.get("", [])  # The setups and teardowns that passed.
        if report.when == "teardown"
        for name, value in report.user_properties
        if name == "stillframe"
    ]
    if lines:
        terminalreporter.section("stillframe: not plainly as recorded", yellow=True)
        terminalreporter.line("\n".join(lines))
