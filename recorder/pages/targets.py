"""A session of our own in each tab, frame and worker, and a script that runs before the page's."""

from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import NamedTuple

from stillframe._core.evidence.base import jsontext
from stillframe._core.recorder.pages.devtools import DevToolsClient, Json

_BINDING = "__stillframe"
_AUTO_ATTACH = {"autoAttach": True, "waitForDebuggerOnStart": True, "flatten": True}
# The browser's session attaches to service workers, so a tab's must not do so again.
_CHILD_FILTER = [{"type": kind} for kind in ("iframe", "worker")]
_BROWSERS_OWN_SCHEMES = ("chrome-extension:", "devtools:", "chrome-untrusted:")
_RECEIVER = 'globalThis[Symbol.for("stillframe")]'
_LOADER = f"""(parts => {{
  if ({_RECEIVER}) return;
  const send = globalThis.{_BINDING}, {{ stringify }} = JSON;
  delete globalThis.{_BINDING};
  const page = {{ handlers: {{}}, report: (kind, data) => send?.(stringify({{ kind, ...data }})) }};
  const value = (kind, data) => page.handlers[kind](data);
  Object.defineProperty(globalThis, Symbol.for("stillframe"), {{ value }});
  for (const [part, settings] of parts) part(page, settings);
}})"""


class ScriptPart(NamedTuple):
    """A file with one function. That gets `page`, which all parts share, and the settings."""

    file: Path
    settings: object = None


class Context(NamedTuple):
    """One document or worker."""

    browser: DevToolsClient
    session: str
    id: int

    def tell(self, kind: str, data: Json) -> None:
        """Call the script's `page.handlers[kind]`."""
        expression = f"{_RECEIVER}({jsontext.dumps(kind)}, {jsontext.dumps(data)})"
        self.browser.call(
            "Runtime.evaluate", self.session, expression=expression, contextId=self.id
        )


ReportHandler = Callable[[Context, Json], None]
"""Gets what a script gave to `page.report`. The page could have forged it."""


class PageTargets:
    """Holds each new target of one browser until it has the script.

    `prepare` gets the session and the TargetInfo meanwhile, and may send commands of its own.
    """

    def __init__(
        self,
        browser: DevToolsClient,
        parts: Callable[[], list[ScriptPart]],
        prepare: Callable[[str, Json], None],
    ) -> None:
        self.sessions: dict[str, Json] = {}
        """The TargetInfo of each."""
        self.report_handlers: dict[str, ReportHandler] = {}
        """By the kind of report."""
        self.on_context_gone: Callable[[str, int | None], None] = lambda session, context: None
        """Gets no context's id if all of the session's are gone."""
        self._browser = browser
        self._parts = parts
        self._prepare = prepare
        self._script_ids: dict[str, str] = {}
        browser.on("Target.attachedToTarget", self._on_attached)
        browser.on("Target.detachedFromTarget", self._on_detached)
        browser.on("Inspector.targetReloadedAfterCrash", self._on_restarted)
        browser.on("Runtime.bindingCalled", self._on_report)
        browser.on("Runtime.executionContextDestroyed", self._on_contexts_gone)
        browser.on("Runtime.executionContextsCleared", self._on_contexts_gone)

    async def start(self) -> None:
        await self._browser.call("Target.setAutoAttach", **_AUTO_ATTACH)

    def renew_script(self) -> None:
        """Give documents that are yet to load the parts as they are now."""
        for session, target in self.sessions.items():
            if not _is_worker(target):
                self._add_script(session, runs_now=False)

    async def _on_attached(self, event: Json) -> None:
        """A new target answers no command before the last of these, so none is awaited."""
        target, session, call = event["targetInfo"], event["sessionId"], self._browser.call
        is_web = target["type"] in ("page", "iframe") or _is_worker(target)
        is_known = any(it["targetId"] == target["targetId"] for it in self.sessions.values())
        if is_web and not is_known and not target["url"].startswith(_BROWSERS_OWN_SCHEMES):
            self.sessions[session] = target
            self._prepare(session, target)
            call("Runtime.enable", session)
            call("Runtime.addBinding", session, name=_BINDING)
            # A page that is already running is left as it is.
            is_new = event["waitingForDebugger"]
            if not _is_worker(target):
                call("Page.enable", session)
                self._add_script(session, runs_now=is_new)
            elif is_new:
                call("Runtime.evaluate", session, expression=self._build_script())
            call("Target.setAutoAttach", session, **_AUTO_ATTACH, filter=_CHILD_FILTER)
        call("Runtime.runIfWaitingForDebugger", session)

    async def _on_restarted(self, event: Json) -> None:
        """A service worker that had gone to sleep waits for each session when it starts again."""
        session = event["session"]
        if session in self.sessions and _is_worker(self.sessions[session]):
            self._browser.call("Runtime.evaluate", session, expression=self._build_script())
        self._browser.call("Runtime.runIfWaitingForDebugger", session)

    async def _on_detached(self, event: Json) -> None:
        self.sessions.pop(event["sessionId"], None)
        self._script_ids.pop(event["sessionId"], None)
        self.on_context_gone(event["sessionId"], None)

    async def _on_contexts_gone(self, event: Json) -> None:
        self.on_context_gone(event["session"], event.get("executionContextId"))

    async def _on_report(self, event: Json) -> None:
        report = jsontext.try_loads(event["payload"]) if event["name"] == _BINDING else None
        kind = str(report.get("kind")) if isinstance(report, dict) else ""
        if report and (handle := self.report_handlers.get(kind)):
            handle(Context(self._browser, event["session"], event["executionContextId"]), report)

    def _add_script(self, session: str, *, runs_now: bool) -> None:
        """The old script goes only once the new one is there. Of two, the first to run counts."""
        added = self._browser.call(
            "Page.addScriptToEvaluateOnNewDocument",
            session,
            source=self._build_script(),
            runImmediately=runs_now,
        )

        def remove_old(_: object) -> None:
            if added.cancelled() or added.exception():
                return
            if old := self._script_ids.get(session):
                self._browser.call(
                    "Page.removeScriptToEvaluateOnNewDocument", session, identifier=old
                )
            self._script_ids[session] = added.result()["identifier"]

        added.add_done_callback(remove_old)

    def _build_script(self) -> str:
        parts = (f"[\n{_read(file)}, {jsontext.dumps(data)}]" for file, data in self._parts())
        return f"{_LOADER}([{','.join(parts)}])"


def _is_worker(target: Json) -> bool:
    return bool(target["type"].endswith("worker"))


@cache
def _read(file: Path) -> str:
    return file.read_text(encoding="utf-8")
