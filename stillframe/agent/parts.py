"""`python -m stillframe.agent.parts` starts a model, a browser and a practice site."""

import runpy

if __name__ == "__main__":
    runpy.run_module("stillframe.experiments.serve_parts", run_name="__main__")
