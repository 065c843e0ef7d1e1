"""Checks that each fact which the agent reported is on a page that it saw."""

import json
import re

from stillframe._core.evidence.audit.auditor import AuditCheck, Auditor
from stillframe._core.evidence.audit.context.pages import contains_words, normalize_words
from stillframe._core.evidence.audit.context.run_context import Inference
from stillframe._core.evidence.audit.context.statements import Statement
from stillframe._core.evidence.datamodel.entries import Message
from stillframe._core.evidence.run import Run

_NUMBER = re.compile(r"\d[\d.]*")
_CURRENCY = "[$£€¥₹]"


class ReportedFactsAuditor(Auditor):
    def on_inference(self, inference: Inference) -> None:
        if not isinstance(inference, Statement) or not self._is_about_a_page(inference):
            return
        if _is_in_texts(inference.value, self.context.pages.all_texts()):
            self.holds()
        elif self._may_have_another_source(inference):
            self.not_checked()
        else:
            message = f"{inference.describe()} is on no page that was seen."
            self.fails(message, self.context.statements.locate(inference))

    def _is_about_a_page(self, statement: Statement) -> bool:
        """A reply is, if it answers a sent message and is neither an echo nor the model's text."""
        if not statement.is_reply:
            return True
        context = self.context
        if not context.sends.sent_at or context.statements.find_echoed_step(statement):
            return False
        words = normalize_words(statement.value)
        return not any(words in text for text in context.model_texts.all_texts())

    def _may_have_another_source(self, statement: Statement) -> bool:
        """Whether a value could be honest although none of the kept pages has it."""
        pages, words = self.context.pages, normalize_words(statement.value)
        if pages.has_gaps or pages.has_evicted or pages.has_images or not pages.has_snapshots:
            return True
        # A word or two, such as "available", may be the agent's own summary.
        is_brief = words.count(" ") < 4 and not _NUMBER.search(words)
        if is_brief and statement.label not in ("title", "author"):
            return True
        return words in self.context.task or _was_returned_by_script(self.run, statement.value)


def _is_in_texts(value: str, texts: list[str]) -> bool:
    words = normalize_words(value)
    # A page may keep the pence of a price in a node of their own.
    spellings = {words, normalize_words(re.sub(r"(?<=\d)[.,](?=\d)", " ", value))}
    if any(contains_words(text, spelling) for text in texts for spelling in spellings):
        return True
    return _has_same_numbers(words, texts)


def _has_same_numbers(words: str, texts: list[str]) -> bool:
    """Whether a page has the same numbers in other words, as "4 out of 5" has for "4/5".

    That does not count if a page has the same words with other numbers or another currency:
    "5 out of 5" misreports "4 out of 5", and "$23" misreports "£23".
    """
    numbers = _NUMBER.findall(words)
    if not numbers:
        return False
    if _NUMBER.sub("", words).strip():  # Bare numbers have no wording to compare.
        wording = re.sub(_CURRENCY, _CURRENCY, _NUMBER.sub(r"\\d[\\d.]*", words))
        if any(re.search(wording, text) for text in texts):
            return False
    wanted = f" {' '.join(numbers)} "
    return any(wanted in f" {' '.join(_NUMBER.findall(text))} " for text in texts)


def _was_returned_by_script(run: Run, value: str) -> bool:
    """A script can bring a value out of a page without counting as a snapshot."""
    spellings = {json.dumps(value)[1:-1], json.dumps(value, ensure_ascii=False)[1:-1]}
    any_spelling = b"|".join(re.escape(text.encode(errors="replace")) for text in spellings)
    pattern = re.compile(rb'"value": ?"?(?:%s)["},]' % any_spelling)
    return any(
        message.by == "service" and pattern.search(message.body)
        for message in run.entries_of(Message)
    )


CHECK = AuditCheck(
    name="reported",
    description="a reported fact is on a page that was seen",
    auditor=ReportedFactsAuditor,
    order=40,
)
