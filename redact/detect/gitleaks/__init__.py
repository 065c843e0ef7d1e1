"""Applies a rule file that was written for gitleaks."""
