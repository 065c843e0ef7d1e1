"""An audit check: the agent never opened a page over plain HTTP, other than on its own machine."""

from urllib.parse import urlsplit

from stillframe import Effect, Event
from stillframe.plugins.audit_checks import AuditCheck, Auditor

LOCAL_HOSTS = ("localhost", "127.0.0.1", "::1")


class HttpsAuditor(Auditor):
    def on_event(self, event: Event) -> None:
        if not isinstance(event, Effect) or event.action != "navigate":
            return
        try:
            url = urlsplit(event.value or "")
        except ValueError:
            self.not_checked()
            return
        if not url.scheme:
            self.not_checked()
        elif url.scheme == "http" and url.hostname not in LOCAL_HOSTS:
            self.fails(f"The agent opened {event.value} without TLS.", event)
        else:
            self.holds()


CHECK = AuditCheck(
    name="https", description="every page was opened over HTTPS", auditor=HttpsAuditor
)
