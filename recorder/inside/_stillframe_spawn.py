"""Keeps a Python agent's child processes in the session. See docs/capture.md.

Each child gets the session's variables, even if the agent gives it an environment of its own. One
that may be a browser, a driver or an MCP server is started through launch.py.
"""

from __future__ import annotations

import os
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from types import ModuleType
    from typing import Any

    from stillframe._core.recorder.inside._stillframe_imports import Patches
    from stillframe._core.recorder.inside._stillframe_session import SessionClient

_PIPE = -1  # subprocess.PIPE
_POPEN_PARAMETERS = "bufsize executable stdin stdout stderr preexec_fn close_fds shell cwd env"
_PROXY_VARIABLES = ("HTTP_PROXY", "HTTPS_PROXY", "http_proxy", "https_proxy")
_OUR_PROXY = "http://stillframe:"


class SpawnHook:
    def __init__(self, session: SessionClient) -> None:
        self._session = session

    def patch_subprocess(self, module: ModuleType) -> None:
        real = module.Popen.__init__
        names = _POPEN_PARAMETERS.split()

        def __init__(popen: Any, args: Any, *positional: Any, **options: Any) -> None:
            if len(positional) > len(names):
                real(popen, args, *positional, **options)
                return
            options.update(zip(names, positional))  # noqa: B905
            if not isinstance(args, (str, bytes, os.PathLike, tuple)):
                args = list(args)
            real(popen, self._prepare(args, options) or args, **options)
            popen.args = args

        __init__.__wrapped__ = real  # type: ignore[attr-defined]
        module.Popen.__init__ = __init__

    def patch_os(self, module: ModuleType) -> None:
        """`multiprocessing` and `os.system` pass on the C library's environment. Stay in it."""
        real = module.putenv

        def putenv(name: Any, value: Any) -> None:
            if os.fsdecode(name) in ("PYTHONPATH", "NODE_OPTIONS") and self._session.settings:
                value = _join_session({name: value}, self._session.settings)[os.fsdecode(name)]
            real(name, value)

        vars(module)["putenv"] = putenv

    def patch_uvloop(self, module: ModuleType) -> None:
        real_exec, real_shell = module.Loop.subprocess_exec, module.Loop.subprocess_shell

        def subprocess_exec(loop: Any, factory: Any, *args: Any, **options: Any) -> Any:
            options = {"stdin": _PIPE, "stdout": _PIPE, **options}
            return real_exec(loop, factory, *(self._prepare(args, options) or args), **options)

        def subprocess_shell(loop: Any, factory: Any, command: Any, **options: Any) -> Any:
            options = {"stdin": _PIPE, "stdout": _PIPE, **options, "shell": True}
            if wrapped := self._prepare(command, options):
                return real_exec(loop, factory, *wrapped, **options)
            return real_shell(loop, factory, command, **options)

        module.Loop.subprocess_exec = subprocess_exec
        module.Loop.subprocess_shell = subprocess_shell

    def _prepare(self, args: Any, options: dict[str, Any]) -> list[str] | None:
        """Change the options of a Popen. Returns the command to start instead, if any."""
        settings = self._session.settings
        words = [args] if isinstance(args, (str, bytes, os.PathLike)) else args
        command = [os.fsdecode(word) for word in words]
        if not settings or not command:
            return None
        if options.get("shell"):
            command = ["/bin/sh", "-c", *command]
        if options.get("executable"):
            command[0] = os.fsdecode(options["executable"])
        options["env"] = _join_session(options.get("env"), settings)

        ours = settings["proxy_variables"].get("https_proxy")
        has_own_proxy = any(options["env"].get(name) != ours for name in _PROXY_VARIABLES)

        has_pipes = options.get("stdin") == options.get("stdout") == _PIPE
        is_wrapped = _may_be_service(command, has_pipes, settings) and (
            _is_installed(command[0], options)
            or os.path.basename(command[0]) in settings["replayed_programs"]
        )
        self._session.report(
            report="started", command=command, is_wrapped=is_wrapped, has_own_proxy=has_own_proxy
        )
        if not is_wrapped:
            return None
        options.pop("shell", None)
        options.pop("executable", None)
        stdio = "none"
        if has_pipes:
            stdio = "mcp" if _is_called_by_mcp_client() else "pipes"
        return [*settings["launcher"], stdio, *command]

    def audit(self, event: str, arguments: tuple[Any, ...]) -> None:
        """Report the programs that are started past `subprocess`."""
        if event == "os.system":
            command = ["/bin/sh", "-c", os.fsdecode(arguments[0])]
        elif event in ("os.exec", "os.posix_spawn"):
            command = [os.fsdecode(word) for word in (arguments[0], *arguments[1][1:])]
        else:
            return
        if command[:4] != self._session.settings.get("launcher", ())[:4]:
            self._session.report(report="started", command=command)


def _may_be_service(command: list[str], has_pipes: bool, settings: dict[str, Any]) -> bool:
    import re

    if not settings["captures_all"]:
        return False
    return has_pipes or bool(re.search(settings["browser_pattern"], " ".join(command)))


def _is_installed(program: str, options: dict[str, Any]) -> bool:
    import shutil

    if os.sep in program:
        program = os.path.join(os.fsdecode(options.get("cwd") or "."), program)
    return bool(shutil.which(program, path=os.pathsep.join(os.get_exec_path(options["env"]))))


def _is_called_by_mcp_client() -> bool:
    frame: Any = sys._getframe()
    while frame and "mcp" not in str(frame.f_globals.get("__name__")):
        frame = frame.f_back
    return frame is not None


def _join_session(given: Any, settings: dict[str, Any]) -> dict[str, str]:
    """A child's environment, with the variables that load the hooks and name our proxy."""
    items = (os.environ if given is None else given).items()
    variables = {os.fsdecode(name): os.fsdecode(value) for name, value in items}
    for name, (separator, part) in settings["variable_parts"].items():
        if part not in variables.get(name, ""):
            variables[name] = separator.join(filter(None, (part, variables.get(name))))
    if not any(name in variables for name in _PROXY_VARIABLES):
        variables.update(settings["proxy_variables"])
    return {**settings["variables"], **variables}


def _hide_proxy() -> None:
    """Our proxy is for programs that have no hook. The C library and os.system still see it."""
    for name in _PROXY_VARIABLES:
        value = os.environ.get(name, "")
        if value.startswith(_OUR_PROXY):
            del os.environ[name]
            os.putenv(name, value)


def install(session: SessionClient, patch_modules: Callable[[Patches], None]) -> None:
    hook = SpawnHook(session)
    _hide_proxy()
    patch_modules(
        {"os": hook.patch_os, "subprocess": hook.patch_subprocess, "uvloop": hook.patch_uvloop}
    )
    sys.addaudithook(hook.audit)
