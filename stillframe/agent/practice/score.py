"""`python -m stillframe.agent.practice.score` tries the task for every book, and counts."""

import argparse
import os
import re

from stillframe.agent.errors import AgentError
from stillframe.agent.loop import run
from stillframe.agent.practice import BOOKS, checks_for, practice_site, task_for


def main() -> None:
    parser = argparse.ArgumentParser("python -m stillframe.agent.practice.score")
    for option, variable in (("--model", "OPENAI_BASE_URL"), ("--browser", "CDP_URL")):
        url = os.environ.get(variable)
        parser.add_argument(option, default=url, required=not url, help=f"default: {variable}")
    urls = vars(parser.parse_args())
    key = os.environ.get("OPENAI_API_KEY", "").strip()
    passed = 0
    with practice_site() as site:
        for book in BOOKS:
            try:
                output = "\n".join(run(task_for(book), start=site, key=key, **urls))
                wrong = [name for name, p in checks_for(book).items() if not re.search(p, output)]
                problem = f"Wrong {', '.join(wrong)}." if wrong else ""
            except AgentError as error:
                problem = str(error)
            passed += not problem
            print(f"FAIL {book.title}: {problem}" if problem else f"ok   {book.title}", flush=True)
    print(f"{passed} of {len(BOOKS)}")


if __name__ == "__main__":
    main()
