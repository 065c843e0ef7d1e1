"""The type of a secret rule, and how the built-in and the installed rules are found."""

import traceback
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from functools import cache, partial

from stillframe._core.evidence.base import plugins
from stillframe._core.evidence.base.errors import StillframeError
from stillframe._core.evidence.base.log import logger
from stillframe._core.evidence.seal.holes import HOLE_CLASSES

_ADVICE = f"Uninstall its package, or set {plugins.VARIABLE}=off."


@dataclass(frozen=True, kw_only=True)
class SecretRule:
    """Finds one kind of secret in text. What it finds is hidden everywhere in a bundle."""

    name: str
    hole_class: str
    """What the holes' labels begin with, such as KEY or ID. The bundle format fixes the list."""
    find: Callable[[str], Iterable[str]]
    """Gives the secret values in a text, which is many recorded strings on lines of their own."""
    searches_streams: bool = True
    """Whether it also gets a stream's pieces, joined. Seams mislead rules that use context."""

    def __post_init__(self) -> None:
        if self.hole_class not in HOLE_CLASSES:
            raise ValueError(f"{self.hole_class!r} is not one of {', '.join(HOLE_CLASSES)}")


@cache
def built_in_rules() -> tuple[SecretRule, ...]:
    return tuple(plugins.built_in(f"{__package__}.rules", SecretRule))


def plugin_rules() -> tuple[SecretRule, ...]:
    """The installed rules, each wrapped so that its errors name it."""
    rules = plugins.installed("secret_rules", SecretRule)
    taken = {rule.name for rule in built_in_rules()}
    for rule in rules:
        if rule.name in taken:
            raise StillframeError(
                f"A plug-in's secret rule is named {rule.name!r}, which is taken. {_ADVICE}"
            )
        taken.add(rule.name)
    return tuple(replace(rule, find=partial(_run_plugin_rule, rule)) for rule in rules)


def _run_plugin_rule(rule: SecretRule, text: str) -> list[str]:
    """A rule that breaks stops `publish`, since what it would have found is still in the text."""
    try:
        result = rule.find(text)
        values = None if result is None or isinstance(result, str) else list(result)
    except (Exception, SystemExit) as error:
        # The error's own message may quote the text, so it is neither shown nor logged.
        stack = "".join(traceback.format_tb(error.__traceback__))
        logger.debug("The secret rule %s raised %s\n%s", rule.name, type(error).__name__, stack)
        raise _plugin_error(rule, f"raised {type(error).__name__}") from None
    if values is None or not all(isinstance(value, str) for value in values):
        raise _plugin_error(rule, "did not return an iterable of str")
    return [value for value in values if value.strip()]


def _plugin_error(rule: SecretRule, problem: str) -> StillframeError:
    return StillframeError(
        f"The plug-in's secret rule {rule.name!r} {problem}, so nothing was published. {_ADVICE}"
    )
