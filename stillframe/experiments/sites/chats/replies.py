"""The chat sites' scripted replies, and the pace at which they stream."""

import json
import re
import time
from collections.abc import Iterator

_OPENINGS = {
    "plain": (
        'You mention "{}", which puts me in mind of the harbour at dawn.',
        "A good ferry is one that nobody has to think about.",
        'I would begin with "{}" and leave the rest for tomorrow.',
        "Most journeys are decided by the weather on the first morning.",
        "The old pilots trusted the colour of the water over any chart.",
        'There is more to "{}" than a timetable can show.',
        "An island looks nearest just before it rains.",
    ),
    "rich": (
        "Gardeners would say that patience does most of the work.",
        'The word "{}" would look well on a packet of seeds.',
        "An orchard is planted for somebody else to enjoy.",
        'My grandest theory about "{}" involves a wheelbarrow.',
        "Moss grows best where nobody has made any plans.",
        "Bees seem to manage without holding a single meeting.",
        'I had never connected "{}" with pruning until now.',
    ),
}
_QUESTIONS = (
    "What would you try first?",
    "Does that match what you have seen?",
    "Where should we go from here?",
    "Which part matters most to you?",
    "Can you think of an exception?",
    "How would you explain it to a child?",
    "What might change your mind?",
    "Who else ought to be asked?",
)
_FIRST_WORD_DELAY = 0.3
_STREAM_SECONDS = 1.0
_STALL_SECONDS = 0.6


def compose_reply(style: str, number: int, message: str) -> str:
    """The site's reply with this number. No two are the same."""
    openings = _OPENINGS[style]
    word = max(re.findall(r"\w{1,20}", message), key=len, default="that")
    # The lists' lengths share no factor, so a lap goes through every pair.
    lap = number // (len(openings) * len(_QUESTIONS))
    opening = openings[number % len(openings)].format(word)
    question = _QUESTIONS[number % len(_QUESTIONS)]
    suffix = f" (Round {lap + 1})" if lap else ""
    return f"{opening} {question}{suffix}"


def stream_reply(text: str) -> Iterator[str]:
    """Server-sent events, a word each. The stall catches whoever takes a pause for the end."""
    words = re.findall(r"\s*\S+", text)
    time.sleep(_FIRST_WORD_DELAY)
    for index, word in enumerate(words):
        if index > 0:
            is_halfway = index == len(words) // 2
            time.sleep(_STALL_SECONDS if is_halfway else _STREAM_SECONDS / len(words))
        yield f"data: {json.dumps(word)}\n\n"
