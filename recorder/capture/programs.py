"""Reads a command for the programs that it starts. A shell's commands are found by their look.

Where connections cannot be watched, this says which programs may be past both the hooks and our
proxy. What cannot be told is reported, and not trusted.
"""

import re
import shutil
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from itertools import takewhile
from pathlib import Path

_HOOKED = re.compile(r"(python|pypy)[\d.]*t?|node(js)?", re.IGNORECASE)
_SHELLS = {"sh", "bash", "dash", "zsh", "ksh"}
# These run another command, which is looked for among their arguments.
_WRAPPERS = {"env", "exec", "nice", "nohup", "setsid", "stdbuf", "time", "timeout", "xargs"}
_OBEY_PROXY = {"curl", "git", "pipx", "poetry", "uv", "uvx", "wget"}
# These have a daemon do their work, which is none of the agent's processes.
_DELEGATING = {"docker", "nerdctl", "podman", "systemctl", "systemd-run", "xdg-open"}
_PROXY_FLAGS = ("--noproxy", "--no-proxy", "--proxy", "-x")
_OFFLINE = re.compile(
    r"""\[|awk|basename|cat|chmod|clear|cp|cut|date|df|diff|dirname|echo|expr|false|ffmpeg|file
    |find|getconf|grep|gzip|head|hostname|id|kill|killall|ld|ldconfig|ldd|ln|ls|lsb_release|lscpu
    |jq|lsof|mkdir|mktemp|mv|nproc|pgrep|pkill|printenv|printf|ps|pwd|readlink|realpath|rm|rmdir|sed
    |seq|sleep|sort|stat|stty|sw_vers|sysctl|tail|tar|tee|test|touch|tput|tr|true|uname|uniq|unzip
    |wc|which|whoami|yes""",
    re.VERBOSE,
)
_COMMAND_SEPARATOR = re.compile(r"[;&|\n()`]|[{}]\s|\b(?:do|then|else|if|while|until)\s")
_OUR_VARIABLE = re.compile(r"PYTHONPATH|NODE_OPTIONS|STILLFRAME_SESSION|(?i:(no|https?)_proxy)")
_PYTHON_FLAG_WITHOUT_HOOKS = re.compile(r"-[a-zBOP]*[EIS][A-Za-z]*")
_MAX_SCRIPT_BYTES = 1 << 16
_MAX_DEPTH = 4

_Finder = Callable[[list[str]], Iterator[str]]


def has_hook(program: str) -> bool:
    return bool(_HOOKED.fullmatch(Path(program).name))


def is_delegating(program: str) -> bool:
    return Path(program).name in _DELEGATING


def is_common_tool(program: str) -> bool:
    """Whether it is known to be no browser and no MCP server, whatever it is given."""
    name = Path(program).name
    return name in ("curl", "git", "wget") or bool(_OFFLINE.fullmatch(name))


def find_unhooked(command: Sequence[str], *, has_proxy: bool, depth: int = 0) -> Iterator[str]:
    """Such programs, each in a few words. `has_proxy` says whether our proxy takes all traffic."""

    def find_in(words: Sequence[str]) -> Iterator[str]:
        return find_unhooked(words, has_proxy=has_proxy, depth=depth + 1)

    if any("/dev/tcp/" in word for word in command):  # The shell itself connects.
        yield "a shell that opens /dev/tcp"
    if not command or _stays_offline(command):
        return
    program, *arguments = command
    name = Path(program).name
    if has_hook(name):
        yield from _find_flags_without_hooks(name, arguments)
    elif "=" in program or name in ("export", "unset", *_WRAPPERS):
        prefix = list(takewhile(lambda word: not _may_be_program(word), arguments))
        yield from _find_lost_variables([program, *prefix])
        yield from find_in(arguments[len(prefix) :] if name not in ("export", "unset") else ())
    elif "$" in program or depth > _MAX_DEPTH:
        yield program
    elif name in _SHELLS:
        yield from _find_in_shell(name, arguments, find_in)
    elif name in _OBEY_PROXY:
        if not has_proxy or any(word.partition("=")[0] in _PROXY_FLAGS for word in arguments):
            yield name
    else:
        yield from _find_in_executable(program, find_in)


def find_run_files(command: Sequence[str], depth: int = 0) -> Iterator[Path]:
    """The programs that a command seems to run, also through shells and wrappers."""
    path = next(filter(None, map(shutil.which, command)), None)
    if path is None or depth > _MAX_DEPTH:
        return
    yield Path(path)
    name = Path(path).name
    arguments = command[[Path(word).name for word in command].index(name) + 1 :]
    if name in _SHELLS:
        inner = list(_split_commands(_read_shell_script(arguments)))
    elif name in _WRAPPERS:
        inner = [list(arguments)]
    else:
        inner = [[*interpreter, path]] if (interpreter := _read_shebang(path)) else []
    for words in inner:
        yield from find_run_files(words, depth + 1)


def _stays_offline(command: Sequence[str]) -> bool:
    is_version_query = list(command[1:]) in (["--version"], ["--product-version"])
    runs_another = bool({"-exec", "-execdir"} & set(command))  # As `find` does.
    return is_version_query or (
        bool(_OFFLINE.fullmatch(Path(command[0]).name)) and not runs_another
    )


def _may_be_program(word: str) -> bool:
    return "=" not in word and ("$" in word or bool(shutil.which(word)))


def _find_flags_without_hooks(name: str, arguments: Sequence[str]) -> Iterator[str]:
    flags = takewhile(lambda word: word.startswith("-") and word not in ("-c", "-m"), arguments)
    if not name.startswith("node"):
        yield from (
            f"{name} {flag}" for flag in flags if _PYTHON_FLAG_WITHOUT_HOOKS.fullmatch(flag)
        )


def _find_lost_variables(words: Sequence[str]) -> Iterator[str]:
    """The variables of ours that these words unset, or set without their old value."""
    if words[0] == "env" and {"-", "-i", "--ignore-environment"} & set(words):
        yield "a program under env -i"
    for word in words:
        name, _, value = word.partition("=")
        is_kept = name in value and "proxy" not in name.lower()
        if _OUR_VARIABLE.fullmatch(name) and not is_kept and (value or words[0] != "export"):
            yield f"a program with another {name}"


def _find_in_shell(name: str, arguments: Sequence[str], find_in: _Finder) -> Iterator[str]:
    script = _read_shell_script(arguments)
    if not script:  # It comes on stdin, or lies in a folder that we do not know.
        yield name
    for words in _split_commands(script):
        yield from find_in(words)


def _find_in_executable(program: str, find_in: _Finder) -> Iterator[str]:
    path = shutil.which(program)
    if path is None:
        # A bare word is one of the shell's own. A path may start from another folder than ours.
        if re.fullmatch(r"[\w.~-]*/[\w./-]+", program):
            yield program
        return
    if Path(path).parent.name == "shims":  # A version manager's, which runs the real program.
        return
    interpreter = _read_shebang(path)
    if not interpreter or any(find_in([*interpreter, path])):
        yield Path(path).name


def _read_start(path: str) -> str:
    with suppress(OSError, ValueError), Path(path).open("rb") as file:
        return file.read(_MAX_SCRIPT_BYTES).decode(errors="replace")
    return ""


def _read_shebang(path: str) -> list[str]:
    first_line = _read_start(path).partition("\n")[0]
    return first_line[2:].split() if first_line.startswith("#!") else []


def _read_shell_script(arguments: Sequence[str]) -> str:
    script = next((word for word in arguments if not word.startswith("-")), "")
    is_inline = any(re.fullmatch(r"-\w*c\w*", word) for word in arguments)
    return script if is_inline else _read_start(script)


def _split_commands(script: str) -> Iterator[list[str]]:
    # Quoted text of several words is one argument, such as the code of `python -c`.
    def join_words(quoted: re.Match[str]) -> str:
        return re.sub(r"[\s;&|()`{}]", "_", quoted[0][1:-1])

    script = re.sub(r"(?m)^\s*#.*", "", script)
    script = re.sub(r"""'[^']*'|"[^"]*\"""", join_words, script)
    for text in _COMMAND_SEPARATOR.split(script):
        yield text.split()
