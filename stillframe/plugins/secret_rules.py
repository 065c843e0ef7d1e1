"""The type for the entry point group `stillframe.secret_rules`. See docs/plugins.md."""

from stillframe._core.redact.detect.secret_rule import SecretRule

__all__ = ["SecretRule"]
