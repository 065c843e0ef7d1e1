"""A secret rule: a company's employee numbers, such as EMP-204817, are hidden in every bundle."""

import re

from stillframe.plugins.secret_rules import SecretRule

RULE = SecretRule(name="employee-number", hole_class="ID", find=re.compile(r"EMP-\d{6}\b").findall)
