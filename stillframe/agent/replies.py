"""Reads a chat's reply from how its page has changed, with no selector."""

import re
from collections import Counter
from itertools import dropwhile

from stillframe.agent.names import words
from stillframe.agent.page import Page

_SPEAKER = re.compile(r"^\w[\w ]{0,24}: ")
# "Ada 10:41 AM", "just now", "Ada is typing…"
_STATUS = re.compile(
    r"(?i)(?:\S+ ){0,3}(?:\d\d?:\d\d(?::\d\d)?(?: ?[ap]m)?|just now|\w*ing(?:…|\.{3}))|[.…•· ]+"
)


def reply_in(page: Page, before: Page, sent: str) -> str:
    """The new text below the message that was sent, which is therefore never that message."""
    texts, end = _new_texts(page, before), _bare(sent.strip().rpartition("\n")[2])
    # A reply may quote the message, but is then the longer of the two.
    holders = [at for at, text in enumerate(texts) if end in _bare(text) and text != page.heading]
    if (at := min(reversed(holders), key=lambda at: len(texts[at]), default=None)) is None:
        return ""
    said = (text for text in texts[at + 1 :] if not _STATUS.fullmatch(text))
    reply = " ".join(dropwhile(_is_name, said))
    has_speakers = _SPEAKER.match(texts[at]) and not _SPEAKER.match(sent)
    return _SPEAKER.sub("", reply) if has_speakers else reply


def _new_texts(page: Page, before: Page) -> list[str]:
    """Of lines that are alike, the earlier ones are the old ones."""
    old, new = Counter(line.text for line in before.lines if not line.is_label), []
    for text in (line.text for line in page.lines if not line.is_label):
        old[text] -= 1
        if old[text] < 0:
            new.append(text)
    return new


def _bare(text: str) -> str:
    """Without the marks that a chat may draw as Markdown."""
    return "".join(words(text)).replace("_", "") or text


def _is_name(text: str) -> bool:
    return text[-1] not in ".!?:。" and (text.count(" ") < 2 or text.istitle())
