"""The commands of the manual that tests/docs does not run. It runs every other one."""

import re

# The test that does the same with servers of its own, and patterns for the start of a command.
ELSEWHERE = {
    "stillframe/test_demo.py": [r"\./dev demo"],
    "replay/retest/test_real_models.py": ["llama-quantize ", "llama-server -m ", "curl .*/health"],
    "recipes/test_recipes.py": [r".* docs/recipes/\w+\.", "firefox-esr "],
    "evidence/base/test_cluster.py": ["dask ", "stillframe verify --cluster "],
    "evidence/transfer/test_copy_runs.py": ["stillframe (push|pull) .*s3://"],
    "stillframe/test_timestamps.py": ["stillframe .* --timestamp", "openssl ts "],
}
NOWHERE = {
    "runs these tests": [r"(\w+=\S+ )*\./dev test"],
    "installs packages": ["pip install ", "pkg install ", "uv venv ", "python3 -m venv "],
    "needs a phone": ["termux-", "adb ", "scp ", "chromium-browser ", "llama-server -hf "],
}
PATTERNS = [pattern for row in (ELSEWHERE | NOWHERE).values() for pattern in row]


def is_unrun(command):
    return command.language == "sh" and any(re.match(it, command.text) for it in PATTERNS)
