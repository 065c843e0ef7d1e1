"""`python -m stillframe.agent.practice` serves the practice sites."""

import runpy

if __name__ == "__main__":
    runpy.run_module("stillframe.experiments.sites", run_name="__main__")
