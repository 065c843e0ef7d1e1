"""Why a value in a request may differ from the recorded one. A file for each reason."""
