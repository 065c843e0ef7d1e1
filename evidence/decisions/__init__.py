"""What a response decided, whatever its spelling. Pure: values in, values out.

for step, scene in scenes(run.steps()):
    decision = decide(step.response, scene)
    verdict = judge(decide(another_response, scene), decision, scene)
"""

from stillframe._core.evidence.decisions.candidates import Candidate, offered
from stillframe._core.evidence.decisions.comparing import agree
from stillframe._core.evidence.decisions.decision import Action, Decision, decide
from stillframe._core.evidence.decisions.failures import FAILURES, Verdict, judge
from stillframe._core.evidence.decisions.scene import Scene, scenes

__all__ = [
    "FAILURES",
    "Action",
    "Candidate",
    "Decision",
    "Scene",
    "Verdict",
    "agree",
    "decide",
    "judge",
    "offered",
    "scenes",
]
