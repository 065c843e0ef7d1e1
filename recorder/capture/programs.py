"""Finds the programs in a command that neither a hook nor our proxy reaches."""

import re
import shutil
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path

_HOOKED = re.compile(r"(python|pypy)[\d.]*t?|node(js)?", re.IGNORECASE)
_SHELLS = {"sh", "bash", "dash", "zsh", "ksh"}
# These run another command, which is looked for among their arguments.
_WRAPPERS = {"env", "exec", "nice", "nohup", "setsid", "stdbuf", "time", "timeout", "xargs"}
_OBEY_PROXY = {"curl", "git", "pipx", "poetry", "uv", "uvx", "wget"}
_PROXY_FLAGS = ("--noproxy", "--no-proxy", "--proxy", "-x")
_OFFLINE = re.compile(
    r"""\[|awk|basename|cat|chmod|clear|cp|cut|date|df|diff|dirname|echo|expr|false|ffmpeg|file
    |find|getconf|grep|gzip|head|hostname|id|kill|killall|ld|ldconfig|ldd|ln|ls|lsb_release|lscpu
    |lsof|mkdir|mktemp|mv|nproc|pgrep|pkill|printenv|printf|ps|pwd|readlink|realpath|rm|rmdir|sed
    |seq|sleep|sort|stat|stty|sw_vers|sysctl|tail|tar|tee|test|touch|tput|tr|true|uname|uniq|unzip
    |wc|which|whoami|yes""",
    re.VERBOSE,
)
_COMMAND_SEPARATOR = re.compile(r"[;&|\n(){}`]|\b(?:do|then|else|if|while|until)\s")
_MAX_SCRIPT_BYTES = 1 << 16
_MAX_DEPTH = 4


def has_hook(program: str) -> bool:
    return bool(_HOOKED.fullmatch(Path(program).name))


def find_unhooked(command: Sequence[str], depth: int = 0) -> Iterator[str]:
    """The file names of such programs. A shell's commands are found by their look, as a guess."""
    if not command or depth > _MAX_DEPTH:
        return
    program, *arguments = command
    name = Path(program).name
    if arguments in (["--version"], ["--product-version"]) or _OFFLINE.fullmatch(name):
        return
    if has_hook(name):
        if "node" not in name and arguments and re.fullmatch(r"-\w*[EIS]\w*", arguments[0]):
            yield f"{name} {arguments[0]}"
    elif name in _SHELLS:
        for words in _split_commands(_read_shell_script(arguments)):
            yield from find_unhooked(words, depth + 1)
    elif name in _WRAPPERS:
        start = next((i for i, word in enumerate(arguments) if shutil.which(word)), len(arguments))
        yield from find_unhooked(arguments[start:], depth + 1)
    elif name in _OBEY_PROXY:
        if any(word.partition("=")[0] in _PROXY_FLAGS for word in arguments):
            yield name
    elif path := shutil.which(program):
        yield from _find_in_executable(path, depth)


def _find_in_executable(path: str, depth: int) -> Iterator[str]:
    interpreter = _read_shebang(path)
    if not interpreter:
        yield Path(path).name
    elif Path(path).parent.name != "shims":  # A version manager's, which runs the real program.
        yield from find_unhooked([*interpreter, path], depth + 1)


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
    # Quoted text of several words is an argument, such as the code of `python -c`.
    script = re.sub(r"""(?m)^\s*#.*|'[^'\s]*\s[^']*'|"[^"\s]*\s[^"]*\"""", " ", script)
    for text in _COMMAND_SEPARATOR.split(script):
        words = [word.strip("'\"") for word in text.split()]
        yield [word for word in words if not re.match(r"\w+=", word)]
