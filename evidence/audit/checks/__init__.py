"""The built-in checks of a run. Each module defines one `AuditCheck`, and is found by folder."""
