"""Makes single changes to the source of an agent, in Python or JavaScript.

An operator takes the lines, the index of one and a source of randomness. It yields lists of lines
to put in the place of that one, or of that one and the next.
"""

import re
import uuid
from collections import defaultdict
from itertools import chain, zip_longest
from typing import NamedTuple

from bench.mutation_agents import is_shared

_MAX_SHARED = 8  # For each agent, so that the lines that all have do not make up the study.

# No mutant may reach another host or start another program, so these lines stay as they are.
_FIXED = re.compile(r'127\.0\.0\.1|chromium|"LOCAL"|\bimport |^"""|^//')
_STRING = re.compile(r'""".*"""|"(?:[^"\\]|\\.)*"|`[^`]*`')
_UUID = re.compile(r"[\da-f]{8}(?:-[\da-f]{4}){3}-[\da-f]{12}")
_CALL = re.compile(r" *(?:await )?[\w.]+\(.*\);?$")
_SENDS_TO_BROWSER = re.compile(
    r"(?:page|element)\.(?:goto|fill|click|title|mouse\.click|keyboard\.type)\(|driver\."
)
_SENDS_TO_SERVICE = re.compile(r"tell_?[sS]ite\(|stagehand\.act\(")
_ACTS = re.compile(r"^( *)(await )?(?:element\.(?:fill|click)|page\.goto|Promise\.all)\(")

# The operator's name, the old text, the new, and whether the browser must get other commands.
_REPLACEMENTS = [
    ("date format", '"%Y-%m-%d"', '"%d/%m/%Y"', False),
    ("date format", '"en-CA"', '"en-GB"', False),
    ("other day", "date.today()", "date.fromordinal(datetime.date.today().toordinal() - 1)", False),
    ("other day", "new Date()", "new Date(Date.now() - 86_400_000)", False),
    ("query", "page=1", "page=2", False),
    ("query", "&page=1", "", False),
    ("query", "?on=", "?force=1&on=", False),
    ("argument", '/login", form', '/login", form + b"&remember="', False),
    ("query", '8000/")', '8000/#top")', True),
    ("header", '"en-GB"', '"de-DE"', False),
    ("header", '"north"', '"south"', False),
    ("header", '"application/json" }', '"application/json", "X-Plan": "pro" }', False),
    ("header", 'api_key="none")', 'api_key="none", default_headers={"X-Plan": "pro"})', False),
    ("header", 'apiKey: "none" })', 'apiKey: "none", defaultHeaders: { Plan: "pro" } })', False),
    ("header", 'Client(host=', 'Client(headers={"X-Plan": "pro"}, host=', False),
    ("header", "new_page()", 'new_page(extra_http_headers={"X-Plan": "pro"})', False),
    ("setting", "messages=messages", "messages=messages, temperature=0", False),
    ("setting", "messages=messages", "messages=messages[-1:]", False),
    ("setting", '"scripted", messages }', '"scripted", messages, temperature: 0 }', False),
    ("setting", '"scripted", messages }', '"scripted", messages: messages.slice(1) }', False),
    ("setting", "tools=[log_in]).", 'tools=[log_in], options={"seed": 1}).', False),
    ("setting", "tools=[log_in]).", 'tools=[log_in], format="json").', False),
    ("setting", "Config(", "Config(temperature=0, ", False),
    ("setting", "Config(", 'Config(system_instruction="Be brief.", ', False),
    ("setting", "Config(", "Config(max_output_tokens=64, ", False),
    ("setting", 'Model("scripted",', 'Model("scripted", temperature=0,', False),
    ("setting", 'Model("scripted",', 'Model("scripted-2",', False),
    ("setting", "max_steps=6,", 'max_steps=6, instructions="Be brief.",', False),
    ("setting", '["helium"]', '["helium", "json"]', False),
    ("setting", "[attach_screenshot]", "[]", False),
    ("setting", "verbose: 0,", 'verbose: 0, systemPrompt: "Be brief.",', False),
    ("setting", '"openai/scripted"', '"openai/scripted-2"', False),
    ("setting", "z.string()", "z.string().max(80)", False),
    ("argument", "page.read().decode()", "page.read().decode().strip()", False),
    ("argument", "page.read().decode()", 'page.read().decode().replace("ada", "eve")', False),
    ("argument", "-> str:", "-> object:", False),
    ("argument", "password: str)", 'password: str, otp: str = "")', False),
    ("argument", 'step["x"]', 'step["x"] + 1', True),
    ("argument", 'step["y"]', 'step["y"] - 1', True),
    ("argument", '"width": 640', '"width": 641', True),
    ("argument", "screenshot()", 'screenshot(type="jpeg")', True),
    ("argument", "element.click()", 'element.press("Enter")', True),
    ("argument", 'element.fill(step["text"])', 'element.press_sequentially(step["text"])', True),
    ("argument", 'locator("body")', 'locator("html")', True),
    ("argument", ".snapshot()", ".snapshot({ interestingOnly: false })", False),
    ("argument", "{driver.current_url}", "{driver.title}", True),
    ("argument", ")).copy()", ")).reduce(2)", False),
]  # fmt: skip


class Mutant(NamedTuple):
    operator: str
    line: int
    old: str
    new: str
    source: str
    drives_browser: bool
    """Whether the browser gets other commands by construction, which the site may not notice."""
    is_shared: bool


def list_mutants(source, rng):
    """Every mutant, in an order in which the operators take turns."""
    lines = source.splitlines()
    by_operator = defaultdict(list)
    for index, line in enumerate(lines):
        edits = chain(_replace(line), *(edit(lines, index, rng) for edit in _EDITS))
        for operator, length, new, drives_browser in edits:
            old = lines[index : index + length]
            changed = "\n".join([*lines[:index], *new, *lines[index + length :]]) + "\n"
            texts = (" ⏎ ".join(map(str.strip, part)) for part in (old, new))
            mutant = Mutant(operator, index + 1, *texts, changed, drives_browser, is_shared(line))
            by_operator[operator].append(mutant)
    groups = [rng.sample(group, len(group)) for group in by_operator.values()]
    rng.shuffle(groups)
    mutants = {it.source: it for it in chain(*zip_longest(*groups)) if it and it.source != source}
    surplus = [it for it in mutants.values() if it.is_shared][_MAX_SHARED:]
    return [it for it in mutants.values() if it not in surplus]


def _replace(line):
    for operator, old, new, drives_browser in _REPLACEMENTS:
        if old in line:
            yield operator, 1, [line.replace(old, new, 1)], drives_browser


def _change_literals(lines, index, rng):
    """Leaves out the keys and words that the agent looks up or compares: it would only crash."""
    line = lines[index]
    if _FIXED.search(line) or _SENDS_TO_BROWSER.search(line) or "::-p-" in line:
        return
    for literal in _STRING.finditer(line):
        before, after = line[: literal.start()], line[literal.end() :]
        if re.search(r"(?:\w\[|== )$", before) or after.startswith(":") or "/" in literal[0]:
            continue
        prose = re.sub(r"\{.*?\}|\\.|%.", lambda found: "\0" * len(found[0]), literal[0])
        words = [] if _UUID.search(line) else list(re.finditer(r"[A-Za-z]{2,}", prose))
        for word in rng.sample(words, min(len(words), 5)):
            text = word[0]
            new = rng.choice([text[:-1], text + "s", text[0].swapcase() + text[1:], text + " "])
            start, end = literal.start() + word.start(), literal.start() + word.end()
            yield "literal", 1, [line[:start] + new + line[end:]], False


def _change_uuids(lines, index, rng):
    line = lines[index]
    if found := _UUID.search(line):
        other = str(uuid.UUID(int=rng.getrandbits(128), version=4))
        drawn = "crypto.randomUUID()" if line.endswith(";") else "str(uuid.uuid4())"
        for new in f'"{other}"', f'"{found[0][:-1]}1"', drawn:
            yield "other UUID", 1, [line.replace(f'"{found[0]}"', new)], False


def _drop_or_repeat_calls(lines, index, rng):
    line = lines[index]
    drives_browser = bool(_SENDS_TO_BROWSER.search(line))
    if _CALL.match(line) and (drives_browser or _SENDS_TO_SERVICE.search(line) or "ages." in line):
        nothing = "" if line.endswith(";") else line.replace(line.strip(), "pass")
        yield "dropped call", 1, [nothing], drives_browser
        yield "repeated call", 1, [line, line], drives_browser


def _swap_calls(lines, index, rng):
    """Moves a call before the one that it follows, and a look before the click that it follows."""
    for length in 2, 3:
        *before, last = group = lines[index : index + length]
        indents = {len(line) - len(line.lstrip()) for line in group}
        if len(group) < length or len(indents) > 1 or not all(map(_CALL.match, group)):
            return
        drives_browser = all(_SENDS_TO_BROWSER.search(line) for line in (before[0], last))
        if drives_browser or all(map(_SENDS_TO_SERVICE.search, group)):
            operator = "look moved" if "title()" in last else "swapped calls"
            yield operator, length, [last, *before], drives_browser


def _add_calls(lines, index, rng):
    line = lines[index]
    if found := _ACTS.match(line):
        start, end = found[1] + (found[2] or ""), ";" if line.endswith(";") else ""
        for call in 'page.evaluate("scrollBy(0, 1)")', 'page.evaluate("localStorage.clear()")':
            yield "added call", 1, [line, start + call + end], True
    if line.startswith("driver = "):
        for call in "driver.delete_all_cookies()", "driver.refresh()", "driver.title":
            yield "added call", 1, [line, call], True


_EDITS = _change_literals, _change_uuids, _drop_or_repeat_calls, _swap_calls, _add_calls
