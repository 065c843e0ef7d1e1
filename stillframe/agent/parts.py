"""`python -m stillframe.agent.parts`, the released name of `python -m stillframe.launchers`."""

import runpy

if __name__ == "__main__":
    runpy.run_module("stillframe.launchers", run_name="__main__")
