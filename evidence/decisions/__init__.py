"""What a model's response decided, however it was written, and whether two decisions agree.

for step, context in with_contexts(run.steps()):
    recorded = parse_decision(step.response, context)
    judgement = judge(parse_decision(another_response, context), recorded, context)
"""

from stillframe._core.evidence.decisions.agreement import agree
from stillframe._core.evidence.decisions.candidates import Candidate
from stillframe._core.evidence.decisions.context import DecisionContext, with_contexts
from stillframe._core.evidence.decisions.decision import Decision, ModelAction, parse_decision
from stillframe._core.evidence.decisions.failures import FAILURES, Judgement, judge

__all__ = [
    "FAILURES",
    "Candidate",
    "Decision",
    "DecisionContext",
    "Judgement",
    "ModelAction",
    "agree",
    "judge",
    "parse_decision",
    "with_contexts",
]
