"""Finds a password beside its label: in a task's sentence, an assignment, or on a page."""

import re
from collections.abc import Iterator
from itertools import filterfalse

from stillframe._core.redact.detect.labels import password_shapes as shapes
from stillframe._core.redact.detect.labels.cells import read_shown_attributes
from stillframe._core.redact.detect.labels.context import Context, Place
from stillframe._core.redact.detect.plausibility import is_placeholder, is_unpronounceable

_REACH = 8
_CJK = r"\u2e80-\ud7ff\uff00-\uffef"
_COLON = r":\uff1a"
_QUOTED = (
    r"""(?:"(?P<q1>(?:[^"\\\n]|\\.)*)"|'(?P<q2>[^'\n]*)'|`(?P<q3>[^`\n]+)`"""
    r"|\*\*(?P<q4>[^*\s]+)\*\*|[“„\u2018«「『] ?(?P<q5>[^\n]+?) ?[”“’»」』])"
)
# It ends at a space, at markup, at an escape, and where Chinese, Japanese or Korean text goes on.
_BARE = rf"""(?P<bare>(?:(?!</|<[a-z]+[ />]|\\[nrt"]|'(?!\w))[^\s"`\x00-\x1f{_CJK}])+)"""
_VALUE = rf"(?:{_QUOTED}|{_BARE})"
_IS = (
    r"(?:is|was|will be|should be|to|as|of|with|ist|lautet|est|es|é|è|är|er|on|je|jest|это)"
    r"(?: (?:now|still|just|set to))?"
)
_AFTER_LABEL = re.compile(
    r"""(?P<name_end>(?:["']\]?|\*\*)(?=[ \t]*[:=]))?"""
    r"(?: \([^()\n]{1,30}\)(?=:| is ))?"  # Password (temporary):
    rf"(?: (?:for|of|für|pour|de|para)(?: [^\s:]+){{1,4}}?(?=:| {_IS} )| field(?= with |:))?"
    rf"(?:[ \t]*(?P<sign>=>|:=|->|→|[={_COLON}]|[-–—](?= ))(?:\*\*(?= ))?[ \t]*"
    rf"|(?P<verb>,? (?:which )?{_IS}:? +|['’]s | ?(?:[是为為はを는은]|设为|改为)[{_COLON} ]*)"
    rf"|(?P<space> +\(?|(?<=[{_CJK}]))){_VALUE}",
    re.IGNORECASE,
)
_BEFORE_LABEL = re.compile(
    rf"(?<!\S){_VALUE} (?:as|for|in|into|is|als|comme|como) (?:(?:the|my|your|a|new|its) )*\Z"
)
_ARGUMENT = re.compile(rf"""["'\]]*\)?(?:, ?|\.(?:fill|type|send_?[kK]eys)\(){_QUOTED}\)""")
_PASSWORD_INPUT = re.compile(r"<input\b.*\stype=.?password")
_LEAD = "(?:as|with|using|are|is|als|mit|avec|con|com|como):? "
_PAIR = re.compile(
    rf"(?:[ ={_COLON}]+"
    rf"(?:(?:to|at|on|into|for|in|bei|auf|sur|à|en) (?:\S+ ){{1,4}}?(?:(?<=[:,] )|(?={_LEAD})))?"
    rf"(?P<lead>{_LEAD})?(?:(?:the )?(?:user|username|e-?mail|account):? )?|(?<=[{_CJK}]))"
    r"""(?P<user>["'`(]?[\w.@+-]{2,64}["'`]?)"""
    rf"(?:(?P<mark>:| ?/ ?| \| )|,? (?:and|with|using|und|et|y|e) |, | \(){_VALUE}",
    re.IGNORECASE,
)
_LOGIN_BEFORE = re.compile(
    r"(?i)(?:\b(?:log ?(?:in|on)|sign ?in|user|account|e-?mail|benutzer|melde|utilisateur|connect"
    r"|usu[aá]rio|utente)|@|логин|用户|账号|ユーザー).*"
    r"(?:\b(?:with|and|using|mit|und|avec|et|con|y|e|com)|[,;\uff0c、]| /)"
    r"(?: (?:the|my|dem|le|la|a))? ?\Z|\b(?:use|using) (?:the )?\Z|--\Z"
)
_END_OF_CLAUSE = re.compile(r"\S+(?:[.,;)]|\s*\Z| (?:and|then|to|on|at|und|an|et|y) )")
_PARAMETER_NAME = re.compile(r"(?:\A|[?&])[\w\[\].-]*\Z")
_NEXT_PARAMETER = re.compile(r"&(?:amp;)?[a-z_]{2}[\w.%\[\]-]*=|;[A-Za-z][A-Za-z ]{2,}=|;\Z")
_GOES_ON_AS_CODE = re.compile(r"""[\w/=.,(-]|["']?\)|["'], ?["']\w+["']\)""")
_ENDS_IN_VERB = re.compile(
    rf"(?i)(?:(?:for|of)(?: \S+){{1,4}} )?(?:(?:has been|was|is) (?:re)?(?:set|changed) )?{_IS}"
)
_FOR_AN_APP = re.compile(r"(?i)\b(?:app|application|specific|generated|device)\b")
_GROUPS = re.compile(r"(?<![\w-])[a-z0-9]{4}([ -])[a-z0-9]{4}(?:\1[a-z0-9]{4}){2,5}(?![\w-])")
_PHRASE = re.compile(
    r"[A-Za-z]{3,}(?: (?:[A-Za-z]{3,}|\d+!?)){1,7}?(?=[.,\"](?:\s|\Z)|\s*\Z| (?:and|then) )"
)


def find_passwords(context: Context) -> Iterator[str]:
    yield from _find_after(context, is_sure=True)
    if context.before.endswith(" ") and (match := _BEFORE_LABEL.search(context.before[-90:])):
        yield from _read_value(match, allows_words=match["bare"] is None)
    if argument := _ARGUMENT.match(context.line):
        yield from filterfalse(shapes.is_field_name, _read_value(argument, allows_words=False))
    if _PASSWORD_INPUT.match(context.tag):
        values = filterfalse(shapes.is_caption, read_shown_attributes(context.tag))
        yield from (value for value in values if len(value) >= shapes.MIN_LENGTH)
    yield from _find_on_page(context)


def find_short_passwords(context: Context) -> Iterator[str]:
    """After `pass` or `pw`."""
    return _find_after(context, is_sure=False)


def find_logins(context: Context) -> Iterator[str]:
    """The second half of `credentials ada:X` or `Log in as ada / X`."""
    match = _PAIR.match(context.after, 0, 250)
    if not match or context.before.endswith(".") or shapes.is_common_word(match["user"]):
        return
    is_credentials = context.word.lower().startswith(("cred", "zugang", "curl"))
    is_introduced = is_credentials or match["lead"] or "@" in match["user"]
    is_pair = bool(match["mark"] and (is_credentials or match["lead"] in ("as ", "using ")))
    for value in _read_value(match, allows_words=is_pair) if match["mark"] or is_introduced else ():
        is_no_name = re.match(r"(?=.{6})(?=.*[a-z]).*(?:\d|[A-Z].*[_!#$%&*@])", value)
        if is_pair or shapes.is_mixed(value) or (is_introduced and is_no_name):
            yield value


def _find_after(context: Context, is_sure: bool) -> Iterator[str]:
    match = _AFTER_LABEL.match(context.line)
    if not match:
        return
    is_login = bool(_LOGIN_BEFORE.search(context.before))
    if match["bare"] is None:
        # In `"Forgot password " + name + "?"`, the quote ends the label's text.
        is_opening = match["name_end"] or context.before.count('"') % 2 == 0
        if is_opening or " " not in (match["q1"] or ""):
            yield from _read_value(match, allows_words=is_sure or is_login or bool(match["sign"]))
    elif (
        match.start("bare") == 1 and match["sign"] == "=" and _PARAMETER_NAME.search(context.before)
    ):
        # In a URL every `&` ends it. In a form's body or a file of settings, only a next name does.
        is_url = "?" in context.before or "&" in context.before
        value = match["bare"].split("&")[0] if is_url else _NEXT_PARAMETER.split(match["bare"])[0]
        is_path = not is_sure and value.startswith("/")
        if len(value) >= shapes.MIN_LENGTH and not is_placeholder(value) and not is_path:
            yield value
    else:
        yield from _read_unquoted(context, match, is_sure, is_login)


def _read_unquoted(
    context: Context, match: re.Match[str], is_sure: bool, is_login: bool
) -> Iterator[str]:
    rest = context.line[match.start("bare") :]
    is_stated = is_sure and not match["space"]
    phrase = _GROUPS.match(rest) or _PHRASE.match(rest)
    if phrase and (is_stated or is_login) and shapes.is_passphrase(phrase[0]):
        yield phrase[0]
        return
    # A plain word is a password only where the sentence can hardly mean anything else.
    is_mine = is_login or context.before.lower().endswith("my ")
    allows_words = (
        (is_mine or (is_stated and not shapes.is_like_an_adjective(match["bare"])))
        and bool(_END_OF_CLAUSE.match(rest))
        and not re.search(" (?:to|as|of|with|on) ", match["verb"] or "")
    )
    for value in _read_value(match, allows_words, may_be_code=bool(match["sign"]) or not is_mine):
        if is_sure or is_login or match["sign"] or context.word == "pw" or shapes.is_mixed(value):
            yield value


def _read_value(match: re.Match[str], allows_words: bool, may_be_code: bool = True) -> set[str]:
    """The value that ends a match. Where a `!` may be its own or the sentence's, both readings."""
    value = match[match.lastgroup or 0]
    if match.lastgroup != "bare":
        value = re.sub(r'\\(["\\])', r"\1", value) if match.lastgroup == "q1" else value
        is_fit = (allows_words or shapes.is_no_word(value)) and not shapes.is_caption(value)
        return {value} if is_fit and len(value) >= shapes.MIN_LENGTH else set()
    if is_placeholder(value) or (may_be_code and shapes.is_code(value)):
        return set()
    if match.groupdict().get("sign") == "=":
        value = _NEXT_PARAMETER.split(value)[0]
    value = value.rstrip(".,;:")
    if value.endswith(")") and value.count(")") > value.count("("):
        value = value[:-1].rstrip(".")
    core = value.rstrip("!?")
    if len(core) < shapes.MIN_LENGTH or shapes.is_caption(core) or shapes.is_something_else(core):
        return set()
    is_fit = shapes.is_no_word(core) or (allows_words and not shapes.is_common_word(core))
    return {core, value} if is_fit else set()


def _find_on_page(context: Context) -> Iterator[str]:
    """A password in a cell of its own: in a field, a table, or the line below."""
    if _GOES_ON_AS_CODE.match(context.line) and not context.tag:
        return
    is_announced = context.line.rstrip().endswith(":")
    # A password in bold type is a cell of its own, in the middle of its sentence.
    own, *others = context.read_places(1)
    if _ENDS_IN_VERB.fullmatch(own.text):
        yield from (it.text for it in others if _is_password_cell(it, False, reach=1))
    is_for_an_app = bool(_FOR_AN_APP.search(context.before))
    if not (is_announced or is_for_an_app or context.is_heading):
        return
    for place in context.read_places(_REACH):
        if (groups := _GROUPS.search(place.text)) and len(place.text) < 2 * len(groups[0]):
            if not groups[0].replace(groups[1], "").isdigit() and not place.is_named_harmless():
                yield groups[0]
        elif _is_password_cell(place, is_announced, reach=_REACH if is_for_an_app else 3):
            yield place.text
            if not is_for_an_app:
                return


def _is_password_cell(place: Place, is_announced: bool, reach: int) -> bool:
    value = place.text
    if not 0 < place.distance <= reach or " " in value or len(value) < 6 or place.is_control:
        return False
    others = shapes.is_code, shapes.is_field_name, shapes.is_something_else, shapes.is_caption
    if any(is_other(value) for is_other in others):
        return False
    if place.distance > 1 or len(place.previous) >= 12:
        return shapes.is_mixed(value) and not place.is_named_harmless()
    is_drawn = len(value) >= 12 and value.isalpha() and is_unpronounceable(value)
    is_word = is_announced and value.islower() and not shapes.is_common_word(value)
    return shapes.is_no_word(value) or is_drawn or is_word
