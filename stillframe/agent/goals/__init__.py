"""How each kind of goal is reached: what the model is asked, and what code does by itself."""

from stillframe.agent.goals.answers import report_fact, run_freeform
from stillframe.agent.goals.chats import relay_messages, reset_chat
from stillframe.agent.goals.forms import fill_field, search, send_message
from stillframe.agent.goals.links import open_by_name
from stillframe.agent.loop import AgentLoop
from stillframe.agent.task import (
    FreeformGoal,
    Goal,
    OpenGoal,
    RelayGoal,
    ReportGoal,
    ResetGoal,
    SearchGoal,
    SendGoal,
    TypeGoal,
    VisitGoal,
)


def reach_goal(goal: Goal, loops: list[AgentLoop]) -> None:
    """Reach a goal in a task's tabs, or raise AgentError. Only a relay has more than one tab."""
    loop = loops[0]
    match goal:
        case VisitGoal(url):
            loop.load(url)
        case OpenGoal():
            open_by_name(loop, goal)
        case TypeGoal(text, field):
            fill_field(loop, goal, text, field)
        case SearchGoal():
            search(loop, goal)
        case SendGoal():
            send_message(loop, goal)
        case ReportGoal():
            report_fact(loop, goal)
        case RelayGoal():
            relay_messages(loops, goal)
        case ResetGoal():
            for chat_loop in loops:
                reset_chat(chat_loop, goal)
        case FreeformGoal():
            run_freeform(loop, goal)
