from stillframe._core.redact.capture.credentials import Scrubber as Scrubber  # FORWARD
from stillframe._core.redact.capture.credentials import (  # FORWARD
    without_credentials as without_credentials,
)
