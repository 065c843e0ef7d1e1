"""How often retest's scoring falsely agrees or falsely differs, on model-labelled pairs of answers.

    python -m bench.scoring [WEBVOYAGER_EXAMPLES] [--list]

Two sets are in tests/evidence/decisions. The third is made here from the real answers in
`results/examples` of a clone of github.com/MinorJerry/WebVoyager. The baseline says that two
answers agree where their text is equal. `--list` prints each pair not scored as labelled.
"""

import json
import re
import sys
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

from stillframe._core.evidence.datamodel.events import Prompt, Response, Turn
from stillframe._core.evidence.decisions import DecisionContext
from tests.evidence.decisions import independent_pairs
from tests.evidence.decisions.answer_pairs import PAIRS, Pair

# Each is a pattern in the action, and what to put in the place of its first match.
EDITS = {
    "same": [
        (r"^(Click|Type|Scroll) \[(\w+)\]", r"\1 \2"),
        (r"(?s)^((?:Type|Scroll|ANSWER)[^;]*); (.*)", r"\1; [\2]"),
        (r"(?s)^(ANSWER.*)\.$", r"\1"),
        (r'(?s)^(ANSWER.*?)"(.+?)"', r"\1**\2**"),
    ],
    "different": [
        (r"(?<=\[)\d+", lambda number: str(int(number[0]) + 1)),
        (r"^Click (\[\d+\])", r"Scroll \1; down"),
        (r"; (down|up)$", lambda way: "; up" if way[1] == "down" else "; down"),
        (r"^(Type.*).$", r"\1"),
        (r"(?s)^(ANSWER.*?[ $])(\d+)", lambda it: f"{it[1]}{int(it[2]) + 1}"),
        (r"(?s)^(ANSWER.*[a-z] )[A-Z][a-z]+", r"\1Okafor"),
        (r"(?s)^(ANSWER.*? (?:is|are|has)) ", r"\1 not "),
        (r"(?s)^ANSWER.*", "ANSWER; The answer is a banana"),
    ],
}


def webvoyager_pairs(folder: Path) -> Iterator[Pair]:
    for path in sorted(folder.glob("*/interact_messages.json")):
        turns: list[Turn] = []
        for message in json.loads(path.read_text()):
            content = message["content"]
            text = content if isinstance(content, str) else content[0]["text"]
            if message["role"] == "assistant":
                context = DecisionContext(Prompt(messages=tuple(turns)))
                for label, new in edit_answer(text):
                    yield Pair(
                        path.parent.name, context, Response(text=text), Response(text=new), label
                    )
            turns.append(Turn(role=message["role"], text=text))


def edit_answer(text: str) -> Iterator[tuple[str, str]]:
    thought, _, action = text.strip().partition("Action: ")
    yield "same", f"Thought: Click [1] would not help, so I will do this.\nAction: {action}"
    for label, edits in EDITS.items():
        for pattern, replacement in edits:
            if (edited := re.sub(pattern, replacement, action, count=1)) != action:
                yield label, f"{thought}Action: {edited}"


def report(name: str, pairs: list[Pair]) -> None:
    print(f"{name}: {len(pairs)} pairs")
    print("  label       pairs  agreed  differed  not compared  equal text")
    scores = [pair.score() for pair in pairs]
    counts = Counter(zip((pair.label for pair in pairs), scores, strict=True))
    for label, total in Counter(pair.label for pair in pairs).items():
        equal = sum(pair.new == pair.recorded for pair in pairs if pair.label == label)
        agreed, differed, neither = (counts[label, score] for score in (True, False, None))
        print(f"  {label:<10}{total:>7}{agreed:>8}{differed:>10}{neither:>14}{equal:>12}")
    for pair, score in zip(pairs, scores, strict=True) if "--list" in sys.argv else ():
        if score is not {"same": True, "different": False}.get(pair.label):
            new, recorded = (it.tool_calls or it.text[-160:] for it in (pair.new, pair.recorded))
            print(f"{pair.agent}, {pair.label}, scored {score}:\n    {recorded!r}\n    {new!r}")


if __name__ == "__main__":
    report("Written pairs", PAIRS)
    report("Independent pairs", independent_pairs.FIRST_TRY)
    for folder in set(sys.argv[1:]) - {"--list"}:
        report("Edits of WebVoyager's answers", list(webvoyager_pairs(Path(folder))))
