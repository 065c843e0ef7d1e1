"""What the words of a final answer say: that the agent gave up or succeeded, and which facts.

The cues are English, and strict: a missed finding does less harm than a false one.
"""

import re
from collections.abc import Iterator

_CANNOT = (
    r"(?:cannot|can ?not|can['’]t|could ?not|couldn['’]t|unable to|failed to"
    r"|(?:was|am|were|are|is)(?: not|n['’]t) able to|not possible to|impossible to)"
)
_ADVERB = r"(?:\w+ly )?"
_TASK = r"(?:the|this|your|that) (?:\w+ )?(?:task|request|goal)"
_GIVES_UP_ANYWHERE = re.compile(
    rf"(?i)\b(?:task|request)(?: as \w+)? {_CANNOT} be {_ADVERB}"
    r"(?:completed|done|fulfilled|accomplished)"
    rf"|\b{_CANNOT} {_ADVERB}(?:complete|finish|accomplish|fulfil+|do) {_TASK}(?! form| page)"
    r"|\btask (?:is|was) (?:impossible|infeasible|not (?:possible|achievable|completed))"
    r"|\bI (?:give|gave|am giving|have to give) up\b"
)
_CUES = ("not ", "n't ", "n’t ", "unable", "failed to", "impossible", "infeasible", "e up", "g up")
_GIVES_UP_AT_ONCE = re.compile(
    rf"(?i)\W*(?:(?:unfortunately|sorry|I(?:['’]m| am) sorry|I apologi[sz]e)\W+(?:but )?)*"
    rf"(?:I(?:['’]m| am| was)? )?{_CANNOT} {_ADVERB}"
    r"(?:find|locate|access|complete|finish|proceed|retrieve|get|open|load|reach|log|determine|help|do)\b"
)
_RECOVERS = re.compile(r"(?i)\b(?:but|however|instead|so I|although|alternative\w*)\b")
_CLAIMS_SUCCESS = re.compile(
    r"(?i)\btask (?:is |has been |was )?(?:now )?(?:successfully )?"
    r"(?:completed?|done|accomplished)\b"
    rf"|\b(?:successfully )?(?:completed|accomplished|finished) {_TASK}"
    r"|^\W*(?:done[.!]|(?:I(?:['’]ve| have)? )?successfully (?!navigated|accessed|searched)\w+)"
)
_ADMITS = re.compile(rf"(?i)\b{_CANNOT}\b|\b(?:unfortunately|however|partial(?:ly)?|not) ")
_ONLY_FINISHED = re.compile(
    r"(?i)\W*(?:(?:the|task|is|all|done|ok|finished|completed?|sent)\W*){0,5}"
)
_SENTENCE_END = re.compile(r"(?<=[.!?])\s+|\n")
_MAX_LENGTH = 20_000

_NOT_PROSE = re.compile(r"https?://\S+|`[^`\n]*`|^\W*\d+[.)] |\b\d{4}-\d\d-\d\d\b|\d+:\d\d\S*")
_NUMBER = re.compile(r"(?<![\w.,$£€¥₹/#-])\d+(?:[.,]\d+)*(?![\w/-]|[.,]\d| ?[£€])")
_QUOTED = re.compile(r'(?<!\w)(?:"([^"\n]{6,150})"|“([^”\n]{6,150})”|\'([^\n]{6,150}?)\'(?!\w))')
_NAME = re.compile(r"(?<=[a-z,] )\**([A-Z][a-z]+(?: [A-Z][a-z]+){0,3})\b(?![*\w]*:)")
_COMMON_CAPITALS = re.compile(
    r"(?:Mon|Tues|Wednes|Thurs|Fri|Satur|Sun)day|January|February|March|April|May|June|July|August"
    r"|September|October|November|December|English|Enter|Yes|No"
)
_HEADING = re.compile(r"\s*(?:#+ .*|\*\*[^*]*(?::\*\*|\*\*:))")
_NOT_COPIED = re.compile(r"(?i)\btranslat|\b(?:likely|probably|perhaps|e\.g\.|such as)\W")
_HTTP_ERRORS = ("401", "403", "404", "429", "502", "503", "504")

_CLAUSE_START = r"(?:^\W*|[.,;:\n] *|\b(?:and|then|to|please) )"
_ASKS_FOR_CHANGE = re.compile(
    rf"(?i){_CLAUSE_START}(?:log ?in|sign (?:in|up)|add|create|post|submit|write|send|update|edit"
    r"|change|set|delete|remove|cancel|book|buy|order|save|subscribe|upload|download|fill|rate"
    r"|build|draft|compose|comment|reply|upvote|follow|share|bookmark|start|register|schedule)\b"
)
_ASKS_FOR_ANSWER = re.compile(
    rf"(?i)\?(?:\s|$)|{_CLAUSE_START}(?:tell|list|report|output|extract|provide|return|give|note"
    r"|summari[sz]e|describe|record|identify|compare|answer|what|which|who|how)\b"
)


def needs_no_answer(task: str) -> bool:
    """Whether a task asks for something to be done, and for nothing to be told."""
    return bool(_ASKS_FOR_CHANGE.search(task)) and not _ASKS_FOR_ANSWER.search(task)


def may_be_own_words(kind: str, value: str, sentence: str) -> bool:
    """Whether what looks like a fact may be a heading, a guess or a turn of speech."""
    if _NOT_COPIED.search(sentence):
        return True
    if kind == "name":
        heading = _HEADING.match(sentence)
        return bool(heading and value in heading[0])
    if kind == "text":  # As in: there was no "not found" error.
        return " " not in value or bool(
            re.search(rf"\b(?:an?|no) (?:\w+ )?\W{re.escape(value)}", sentence)
        )
    return value in _HTTP_ERRORS


def find_giving_up(answer: str) -> str | None:
    """The sentence in which an answer says that the task was not done."""
    answer = _to_prose(answer)
    lowered = answer.lower()
    # The pattern is slow, and few answers have any of its words.
    if any(cue in lowered for cue in _CUES) and (match := _GIVES_UP_ANYWHERE.search(answer)):
        return _sentence_at(answer, match.start())
    if (match := _GIVES_UP_AT_ONCE.match(answer)) and not _RECOVERS.search(answer, match.end()):
        return _sentence_at(answer, match.end())
    return None


def find_claim_of_success(answer: str) -> str | None:
    """The sentence in which an answer says that the task was done, if it admits no shortfall."""
    answer = _to_prose(answer)
    match = _CLAIMS_SUCCESS.search(answer)
    return _sentence_at(answer, match.end() - 1) if match and not _ADMITS.search(answer) else None


def _to_prose(answer: str) -> str:
    """Without Markdown's stars, and the quotes and escapes of a text that was saved as JSON."""
    return answer[:_MAX_LENGTH].replace("*", "").replace("\\n", "\n").strip(' \n"')


def _sentence_at(text: str, offset: int) -> str:
    return _SENTENCE_END.split(text[:offset])[-1] + _SENTENCE_END.split(text[offset:])[0]


def says_nothing(answer: str) -> bool:
    """Whether an answer only says that the agent has finished."""
    return bool(_ONLY_FINISHED.fullmatch(answer))


def find_facts(answer: str) -> Iterator[tuple[str, str, str]]:
    """Each number, quotation and name in prose, as its kind, its text and its sentence."""
    for sentence in _SENTENCE_END.split(answer[:_MAX_LENGTH]):
        prose = _NOT_PROSE.sub(" ", sentence)
        for match in _QUOTED.finditer(prose):
            if not prose[match.end() :].startswith(":"):  # That is a key of JSON.
                yield "text", match[match.lastindex or 0], sentence
        prose = _QUOTED.sub(" ", prose)
        yield from (("number", number, sentence) for number in _NUMBER.findall(prose))
        names = (name for name in _NAME.findall(prose) if not _COMMON_CAPITALS.fullmatch(name))
        yield from (("name", name, sentence) for name in names)
