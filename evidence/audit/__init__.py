"""What a log supports. See docs/audit.md.

`audit_run` is pure, and both it and its result can be pickled. `findings` is its short form.
"""

from stillframe._core.evidence.audit.one_run import RunAudit, audit_run, findings
from stillframe._core.evidence.audit.results import Finding

__all__ = ["Finding", "RunAudit", "audit_run", "findings"]
