"""Reads a gitleaks rule file, with the files that it extends."""

import tomllib
from pathlib import Path
from typing import Any

import msgspec
from msgspec import Struct

from stillframe._core.evidence.base.errors import BadInput
from stillframe._core.redact.policy import decode_secrets_file


# gitleaks takes its keys in any letter case, so they are lowered before they are read.
class Allowlist(Struct):
    condition: str = "or"
    commits: list[str] = []
    paths: list[str] = []
    regextarget: str = "secret"
    regexes: list[str] = []
    stopwords: list[str] = []
    targetrules: list[str] = []


class Rule(Struct):
    id: str = ""
    regex: str = ""
    path: str = ""
    secretgroup: int = 0
    entropy: float = 0
    keywords: list[str] = []
    allowlists: list[Allowlist] = []
    skipreport: bool = False


class _Extend(Struct):
    path: str = ""
    url: str = ""
    usedefault: bool = False
    disabledrules: list[str] = []


class Config(Struct):
    rules: list[Rule] = []
    allowlists: list[Allowlist] = []
    extend: _Extend = msgspec.field(default_factory=_Extend)


def read_config(path: Path, extended_by: tuple[Path, ...] = ()) -> Config:
    """With `extend.path` resolved. What is left in `extend` could not be."""
    config = _parse(path)
    for number, rule in enumerate(config.rules, 1):
        rule.id = rule.id or f"number {number}"
    if not config.extend.path:
        return config
    # gitleaks looks in the working folder, which is usually the file's own.
    candidates = [Path(config.extend.path), path.parent / config.extend.path]
    base_path = next(filter(Path.is_file, candidates), candidates[-1])
    chain = (*extended_by, path.resolve())
    if base_path.resolve() in chain:
        raise BadInput(f"{path} extends itself, through {base_path}. Remove one `path`.")
    return _extend(config, read_config(base_path, chain))


def _parse(path: Path) -> Config:
    try:
        text = decode_secrets_file(path.read_bytes(), path)
        return msgspec.convert(_normalize(tomllib.loads(text)), Config, strict=False)
    except OSError as error:
        raise BadInput(f"The gitleaks rule file {path} cannot be read: {error.strerror}.") from None
    except (tomllib.TOMLDecodeError, msgspec.ValidationError, RecursionError) as error:
        raise BadInput(f"{path} is not a gitleaks rule file: {error}.") from None


def _normalize(value: Any) -> Any:
    """Keys in lower case, and the older single `allowlist` among the `allowlists`."""
    if isinstance(value, list):
        return list(map(_normalize, value))
    if not isinstance(value, dict):
        return value
    table = {key.lower(): _normalize(item) for key, item in value.items()}
    lists = [table.pop(key) for key in ("allowlist", "allowlists") if key in table]
    table["allowlists"] = [it for each in lists for it in (each if type(each) is list else [each])]
    return table


def _extend(config: Config, base: Config) -> Config:
    """A rule with the id of one in the base changes that rule, and adds to its lists."""
    inherited = {it.id: it for it in base.rules if it.id not in config.extend.disabledrules}
    for rule in config.rules:
        if parent := inherited.pop(rule.id, None):
            for name in "regex", "path", "secretgroup", "entropy":
                setattr(rule, name, getattr(rule, name) or getattr(parent, name))
            rule.keywords += parent.keywords
            rule.allowlists += parent.allowlists
    rules = [*config.rules, *inherited.values()]
    return Config(rules, config.allowlists + base.allowlists, base.extend)
