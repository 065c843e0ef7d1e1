"""Checks an installation. It starts no program, contacts nothing, and writes nothing."""

import os
import platform
import re
import sys
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from importlib.metadata import PackageNotFoundError, requires, version
from pathlib import Path
from typing import Literal

from msgspec import Struct

from stillframe._core.evidence.base import config, optional
from stillframe._core.evidence.base.errors import Damage, StillframeError
from stillframe._core.evidence.base.programs import SSH_KEYGEN, Program
from stillframe._core.evidence.base.suggest import find_own_command, suggest
from stillframe._core.evidence.base.text import count
from stillframe._core.evidence.store.catalog import Location, locate_store
from stillframe._core.evidence.store.layout import StoreLayout
from stillframe._core.recorder.capture import seccomp
from stillframe.launchers.requirements import PROGRAMS

Status = Literal["ok", "missing", "broken"]


class Component(Struct, frozen=True, kw_only=True):
    """One thing that stillframe uses."""

    group: str
    name: str
    status: Status
    """`missing` is for what is optional. What is `broken` makes commands fail."""
    purpose: str
    detail: str = ""
    """Its version or its path, or what is wrong with it."""
    fix: str | None = None
    """A shell command that mends it, if one is known for this system."""


class Diagnosis(Struct, frozen=True, kw_only=True):
    """What `doctor` found."""

    ok: bool
    """Nothing is broken. Optional components may be missing."""
    components: list[Component]


def doctor(*, store: Location = None) -> Diagnosis:
    """What is installed and what is missing, what each thing is for, and how to get it."""
    capture = optional.TRUSTME, optional.PSUTIL
    publishing = optional.PILLOW, optional.TIMESTAMPS, optional.RE2, optional.AHOCORASICK
    components = [
        *_check_installation(),
        _check_store(locate_store(store)),
        _check_config(),
        *(_check_package("Recording", package) for package in capture),
        _check_seccomp(),
        *(_check_package("Publishing", package) for package in publishing),
        _check_program("Publishing", SSH_KEYGEN),
        *(_check_package("Extras", extra) for extra in optional.EXTRAS),
        *(_check_program("Programs", program) for program in PROGRAMS),
    ]
    return Diagnosis(ok=all(it.status != "broken" for it in components), components=components)


def _basic(name: str, status: Status, detail: str, fix: str | None = None) -> Component:
    purpose = {"store": "keeping runs", "settings": "stillframe.toml"}.get(name, "every command")
    return Component(
        group="Basics", name=name, status=status, purpose=purpose, detail=detail, fix=fix
    )


def _check_installation() -> Iterator[Component]:
    yield _basic("Python", "ok", f"{platform.python_version()}, {sys.executable}")
    command = " ".join(find_own_command())
    yield _basic("stillframe", "ok", f"{version('stillframe')}, run as `{command}`")
    # A requirement with a marker is one of the optional ones.
    lines = (line for line in requires("stillframe") or () if ";" not in line)
    names = [found[0] for line in lines if (found := re.match(r"[\w.-]+", line))]
    if absent := tuple(name for name in names if not _version_of(name)):
        fix = optional.install_command(absent)
        yield _basic("dependencies", "broken", f"These are missing: {', '.join(absent)}.", fix)
    else:
        yield _basic("dependencies", "ok", f"all {len(names)} are installed")


def _version_of(package: str) -> str | None:
    try:
        return version(package)
    except PackageNotFoundError:
        return None


def _check_store(path: Path) -> Component:
    layout = StoreLayout(path)
    try:
        layout.check_format()
        runs = count(len(layout.list_folders()), "run")
        if path.exists():
            layout.refuse_other_files()
    except Damage as error:
        advice = f"`{suggest('verify', store=path)}` says whether any run is damaged."
        return _basic("store", "broken", f"{error}. {advice}")
    except StillframeError as error:
        return _basic("store", "broken", str(error))
    except OSError as error:
        problem = f"{path} cannot be read: {error.strerror}. Name another folder with --store."
        return _basic("store", "broken", problem)
    existing = next(it for it in (path, *path.absolute().parents) if it.exists())
    folders = existing, layout.runs, layout.drafts, layout.blobs.folder
    if locked := [it for it in folders if it.exists() and not os.access(it, os.W_OK | os.X_OK)]:
        problem = f"You cannot write to {locked[0]}, so name another folder with --store."
        return _basic("store", "broken", problem)
    if not (path / "format").exists():
        return _basic("store", "ok", f"{path} will be created by the first recording")
    number = (path / "format").read_bytes().split()[2].decode()
    return _basic("store", "ok", f"{path} has {runs} in format {number}, and is writable")


def _check_config() -> Component:
    from stillframe._core.replay.options import choose_options

    try:
        config.tool_kinds()
        choose_options()
    except StillframeError as error:
        return _basic("settings", "broken", str(error))
    path = config.find_file()
    return _basic("settings", "ok", f"{path} is valid" if path else "there is no stillframe.toml")


def _check_seccomp() -> Component:
    if os.environ.get("STILLFRAME_SECCOMP") == "off":
        problem = "STILLFRAME_SECCOMP=off switches it off."
    elif not _can_install_filter():
        problem = "It needs Linux 5.8 or later, and a container that allows it."
    else:
        problem = ""
    return Component(
        group="Recording",
        name="seccomp",
        status="missing" if problem else "ok",
        purpose="seeing the connections of programs other than Python and Node",
        detail=problem,
    )


def _can_install_filter() -> bool:
    def attempt() -> bool:
        seccomp.drop_privileges()
        if (listener := seccomp.install_filter()) is not None:
            os.close(listener)
        return listener is not None

    with ThreadPoolExecutor(1) as thread:  # Both changes end with the thread that made them.
        return thread.submit(attempt).result()


def _check_package(group: str, package: optional.Optional) -> Component:
    is_installed = package.is_installed()
    versions = (f"{name} {_version_of(name) or ''}".strip() for name in package.packages)
    detail = ", ".join(versions) if package.is_extra else _version_of(package.name) or ""
    return Component(
        group=group,
        name=package.name,
        status="ok" if is_installed else "missing",
        purpose=package.purpose,
        detail=detail if is_installed else "",
        fix=None if is_installed else optional.install_command(package.packages),
    )


def _check_program(group: str, program: Program) -> Component:
    path = program.locate()
    status: Status = "ok" if path else "broken" if program.chosen_path() else "missing"
    fix = program.install_command() if status == "missing" else None
    return Component(
        group=group,
        name=program.title,
        status=status,
        purpose=program.purpose,
        detail=path or ("" if fix else program.advice()),
        fix=f"unset {program.variable}" if status == "broken" else fix,
    )
