"""Finds the audit checks: those in `checks/`, and those that installed packages offer."""

from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import cache, partial
from typing import Any

from stillframe._core.evidence.audit.auditor import AuditCheck, Auditor
from stillframe._core.evidence.audit.context.run_context import Inference, RunContext
from stillframe._core.evidence.audit.results import QUESTIONS, Results
from stillframe._core.evidence.base import plugins
from stillframe._core.evidence.base.errors import StillframeError
from stillframe._core.evidence.base.log import logger
from stillframe._core.evidence.datamodel.events import Event

_ADVICE = f"Uninstall its package, or set {plugins.VARIABLE}=off."


@cache
def built_in_checks() -> tuple[AuditCheck, ...]:
    return _sort(plugins.built_in(f"{__package__}.checks", AuditCheck))


def plugin_checks() -> tuple[AuditCheck, ...]:
    """The installed checks, each wrapped so that its errors name it."""
    checks = _sort(plugins.installed("audit_checks", AuditCheck))
    taken = {*QUESTIONS, *(check.name for check in built_in_checks())}
    for check in checks:
        if check.name in taken:
            raise StillframeError(
                f"A plug-in's audit check is named {check.name!r}, which is taken. {_ADVICE}"
            )
        taken.add(check.name)
    return tuple(replace(check, auditor=partial(_PluginAuditor, check)) for check in checks)


def all_checks() -> tuple[AuditCheck, ...]:
    return built_in_checks() + plugin_checks()


def _sort(checks: Iterable[AuditCheck]) -> tuple[AuditCheck, ...]:
    return tuple(sorted(checks, key=lambda check: (check.order, check.name)))


class _PluginAuditor(Auditor):
    """Runs a plug-in's auditor. An error stops the audit: a half-made check must not hold."""

    def __init__(self, check: AuditCheck, name: str, context: RunContext, results: Results) -> None:
        super().__init__(name, context, results)
        self._name = name
        self._auditor: Auditor = self._call(Auditor, check.auditor, name, context, results)

    def on_read(self, event: Event) -> None:
        self._call(type(None), self._auditor.on_read, event)

    def on_event(self, event: Event) -> None:
        self._call(type(None), self._auditor.on_event, event)

    def on_inference(self, inference: Inference) -> None:
        self._call(type(None), self._auditor.on_inference, inference)

    def finish(self) -> None:
        self._call(type(None), self._auditor.finish)

    def _call(self, returns: type, hook: Callable[..., object], *arguments: object) -> Any:
        try:
            result = hook(*arguments)
            # A hook that returns False, or yields, meant a verdict that would be lost.
            if not isinstance(result, returns):
                raise TypeError(f"it returned {type(result).__name__}, not {returns.__name__}")
        except (Exception, SystemExit) as error:
            logger.debug("The audit check %s failed", self._name, exc_info=True)
            raise StillframeError(
                f"The plug-in's audit check {self._name!r} broke on {self.run.reference}: "
                f"{type(error).__name__}: {error}. {_ADVICE}"
            ) from error
        return result
