"""The types for the entry point group `stillframe.audit_checks`. See docs/plugins.md."""

from stillframe._core.evidence.audit.auditor import AuditCheck, Auditor

__all__ = ["AuditCheck", "Auditor"]
