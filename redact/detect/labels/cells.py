"""Reads the text after a label as a row of cells: the pieces that a person would see apart.

The text may be HTML, an accessibility tree, an agent's list of elements, a table or JSON. One
pattern takes the markup of all of them for the gaps between cells, so none has to be recognised.
"""

import html
import re
from collections.abc import Iterator
from typing import NamedTuple

_CONTROL_ROLES = "button|link|menuitem|tab|checkbox|radio|switch|option|heading|columnheader"
_ROLES = (
    f"{_CONTROL_ROLES}|alert|article|caption|cell|code|combobox|definition|descriptionlist\\w*"
    "|dialog|div|emphasis|form|generic|gridcell|group|image|img|inlinetextbox|label|labeltext"
    "|layouttable\\w*|linebreak|list|listitem|listmarker|main|none|note|paragraph|pre|region|row"
    "|rowgroup|rowheader|searchbox|section|span|spinbutton|statictext|status|strong|table|term"
    "|text|textbox"
)
_SHOWN_ATTRIBUTES = r"value|content|data-(?:clipboard-text|copy|value|secret|token|key|code)"
_TAG = r"</?[A-Za-z!][\w-]*(?:\s[^<>]*)?/?>"
_GAP = re.compile(
    rf"""(?:
        {_TAG}
      | \n (?:[ \t]|[-*•\#>]+[ ]|\*(?=[\[|]))*              # A new line, with its bullet,
        (?:\|[\w()]+\|)*                                   # browser-use's flags,
        (?:\[[\w:-]+\]:?[ ]* | uid=\S+[ ]* | [a-z]\d+:[ ]  # an element's id or an item's number,
         | \d{{1,2}}[.)](?=\s)(?![ ]\w+[ ]\d+[.)]))?       # and a role.
        (?:(?i:{_ROLES})(?=:|[ ]?['"\[]|[ ]*\n|[ ]*\Z):?|/(?:url|placeholder):.*)?
      | (?<!\S)\[[a-z]+(?:=[^\]\n]*)?\]:?                  # [ref=e12]
      # The keys of a node in JSON, and the properties of one in a tree.
      | "(?:role|type|tag|id|ref|nodeId)":[ ]*(?:"[^"\n]*"|\d+)
      | "(?:value|text|name|label|content|children)":
      | ,?[ ]value[=:] | ,[ ](?:clickable|visible|focused|required|readonly)\b(?:=\w+)?
      # Quotes, with the brackets around them, and what parts the columns of a table.
      | [\[{{]{{0,3}}\\{{0,3}}["`“”][\]}},:]*
      | (?<![^\s=:(,\[{{])[\[{{]{{0,3}}' | '(?![^\s,:)\]}}])[\]}},:]*
      | (?<!\S)[\[\]{{}}|]{{1,4}},?(?!\S)
      | \t | \\t | \r | \*\*(?!\*)(?<!\*\*\*) | &nbsp; | [ ]{{2,}}+
    )""",
    re.VERBOSE,
)
_ATTRIBUTE = re.compile(
    rf"""\s(?:{_SHOWN_ATTRIBUTES})=(?:"([^"]*)"|'([^']*)'|(.*?)(?= [\w-]+=| ?/?>))"""
)
_CONTROL = re.compile(rf"<(?:a|button|h\d|option)\b|\b(?:{_CONTROL_ROLES})\b")
_ENTITY = re.compile(r"&#?\w{2,8};")
_ROLE = re.compile(_ROLES, re.IGNORECASE)


class Cell(NamedTuple):
    text: str
    is_control: bool = False
    """Whether it is the text of a button, a link, a heading or the like."""


def read_cells(text: str) -> Iterator[Cell]:
    """The first cell is the rest of the label's own, and may be empty. No other is."""
    offset, is_control = 0, False
    for gap in _GAP.finditer(text):
        piece = _unescape(text[offset : gap.start()])
        if not offset or (piece.strip(":*") and not _ROLE.fullmatch(piece)):
            yield Cell(piece, is_control)
            is_control = False
        offset = gap.end()
        if len(gap[0]) > 2:
            is_closed = gap[0].startswith(("</", "\n"))
            is_control = bool(_CONTROL.search(gap[0])) or (is_control and not is_closed)
            if gap[0][0] == "<":
                yield from map(Cell, read_shown_attributes(gap[0]))
    if (piece := _unescape(text[offset:])) or not offset:
        yield Cell(piece, is_control)


def read_shown_attributes(tag: str) -> list[str]:
    """The values that a tag holds for the user, such as what is in an input."""
    values = (_unescape("".join(groups)) for groups in _ATTRIBUTE.findall(tag))
    return [value for value in values if value]


def _unescape(text: str) -> str:
    # Only whole entities: `html.unescape` alone would also change the `&not` in a password.
    return (_ENTITY.sub(lambda it: html.unescape(it[0]), text) if "&" in text else text).strip()
