"""Finds what the rules of a gitleaks file find. They run on RE2, whose syntax Go's patterns have.

Recorded text has no file name and no commit, so a condition on one errs towards hiding: a rule
for some paths applies everywhere, and an allowlist of paths or commits allows nothing.
"""

from collections import Counter
from collections.abc import Iterator
from math import log2
from pathlib import Path
from typing import Any

from stillframe._core.evidence.base import optional
from stillframe._core.evidence.base.errors import BadInput
from stillframe._core.redact.detect.fast_search import LiteralSearch
from stillframe._core.redact.detect.gitleaks.config import Allowlist, Config, Rule, read_config

_MAX_PATTERN_MEMORY = 64 << 20


class _Exceptions:
    """One allowlist."""

    def __init__(self, allowlist: Allowlist, where: str) -> None:
        self._list = allowlist
        self._needs_all = allowlist.condition.lower() in ("and", "&&")
        self._target = allowlist.regextarget or "secret"
        if self._target not in ("secret", "match", "line"):
            raise BadInput(f"{where}: regexTarget must be secret, match or line.")
        self._patterns = [_compile(regex, where) for regex in allowlist.regexes]
        self._stopwords = [word.lower().encode() for word in allowlist.stopwords]

    def allows(self, targets: dict[str, bytes]) -> bool:
        checks = [False] if self._list.paths or self._list.commits else []
        if self._patterns:
            checks.append(any(it.search(targets[self._target]) for it in self._patterns))
        if self._stopwords:
            checks.append(any(map(targets["secret"].lower().__contains__, self._stopwords)))
        return any(checks) and (all(checks) or not self._needs_all)


class _CompiledRule:
    def __init__(self, rule: Rule, shared: list[_Exceptions], where: str) -> None:
        self.keywords = {word.lower().encode() for word in rule.keywords if word}
        self._rule = rule
        self._pattern = _compile(rule.regex, where)
        if not 0 <= rule.secretgroup <= self._pattern.groups:
            raise BadInput(f"{where}: its regex has no group {rule.secretgroup} for secretGroup.")
        self._exceptions = shared + [_Exceptions(it, where) for it in rule.allowlists]

    def find(self, data: bytes) -> Iterator[bytes]:
        for match in self._pattern.finditer(data):
            whole = match[0].strip(b"\n")
            group = self._rule.secretgroup
            secret = match[group] if group else next(filter(None, match.groups()), whole)
            if not secret or (self._rule.entropy and _entropy(secret) <= self._rule.entropy):
                continue
            line_end = data.find(b"\n", match.end() - 1)
            line = data[data.rfind(b"\n", 0, match.start() + 1) + 1 : max(line_end, 0) or None]
            targets = {"secret": secret, "match": whole, "line": line}
            if not any(exceptions.allows(targets) for exceptions in self._exceptions):
                yield secret


class RuleSet:
    """The rules of one file. Raises BadInput if one of them is wrong."""

    def __init__(self, path: str) -> None:
        config = read_config(Path(path))
        self.not_applied = [f"{path}: {problem}" for problem in _list_not_applied(config)]
        """A sentence for each part of the file that has no effect."""
        shared = [
            (it.targetrules, _Exceptions(it, f"{path}, allowlist")) for it in config.allowlists
        ]
        self._rules = [
            _CompiledRule(
                rule,
                [exceptions for ids, exceptions in shared if not ids or rule.id in ids],
                f"{path}, rule {rule.id}",
            )
            for rule in config.rules
            if rule.regex and not rule.skipreport
        ]
        if not self._rules and not self.not_applied:
            raise BadInput(f"{path} has no rule. A gitleaks rule file has [[rules]] with a regex.")
        self._keywords = LiteralSearch(word for rule in self._rules for word in rule.keywords)
        self._without_keywords = [rule for rule in self._rules if not rule.keywords]

    def find(self, text: str) -> Iterator[str]:
        data = text.encode(errors="replace")
        present = {word for _, word in self._keywords.find(text.lower().encode(errors="replace"))}
        for rule in self._rules if present else self._without_keywords:
            if not rule.keywords or not present.isdisjoint(rule.keywords):
                secrets = (secret.decode(errors="ignore").strip() for secret in rule.find(data))
                yield from filter(None, secrets)


def _list_not_applied(config: Config) -> Iterator[str]:
    if config.extend.usedefault:
        yield (
            "useDefault was not applied, since gitleaks' default rules are not part of stillframe. "
            "To apply them, save gitleaks' config/gitleaks.toml, and name it as `path` in [extend]."
        )
    if config.extend.url:
        yield "`url` in [extend] was not applied. Download that file, and name it as `path`."
    for rule in config.rules:
        if rule.skipreport:
            yield f"rule {rule.id} was not applied, since it has skipReport."
        elif not rule.regex:
            reason = "it matches only the names of files" if rule.path else "it has no regex"
            yield f"rule {rule.id} was not applied, since {reason}."


def _compile(regex: str, where: str) -> Any:
    try:
        import re2
    except ImportError:
        raise BadInput(optional.RE2.hint()) from None
    options = re2.Options()
    options.log_errors = False
    options.max_mem = _MAX_PATTERN_MEMORY
    try:
        return re2.compile(regex.encode(), options)
    except re2.error as error:
        problem = error.args[0].decode(errors="replace")
        raise BadInput(f"{where}: this is no regular expression of Go ({problem}).") from None


def _entropy(secret: bytes) -> float:
    """Shannon's, in bits a character."""
    shares = [count / len(secret) for count in Counter(secret.decode(errors="replace")).values()]
    return -sum(share * log2(share) for share in shares)
