from stillframe._core.redact.apply.matcher import Secret as Secret  # fmt: skip  # isort: skip  # FORWARD
from stillframe._core.redact.apply.matcher import Matcher as Matcher  # fmt: skip  # isort: skip  # FORWARD
