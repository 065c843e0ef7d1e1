"""Checks that each fact which the agent reported is on a page that it saw."""

import json
import re

from stillframe._core.evidence.audit.auditor import AuditCheck, Auditor
from stillframe._core.evidence.audit.context.pages import NUMBER, PageText, normalize_words
from stillframe._core.evidence.audit.context.run_context import Inference
from stillframe._core.evidence.audit.context.statements import Statement
from stillframe._core.evidence.datamodel.entries import Message
from stillframe._core.evidence.run import Run

_CURRENCY = "[$£€¥₹]"
_PROSE_KINDS = ("number", "name", "text")
_COMMENT_START = re.compile(r" (?:\(|[—–→|] )")
_OCR_LOOKALIKES = str.maketrans("oils", "0115", " .$£€¥₹")


class ReportedFactsAuditor(Auditor):
    def start(self) -> None:
        self._unfound: list[Statement] = []

    def on_inference(self, inference: Inference) -> None:
        if not isinstance(inference, Statement) or not self._is_about_a_page(inference):
            return
        if inference.is_hidden:
            self.hidden_by_holes()
            return
        is_prose = inference.label in _PROSE_KINDS
        if is_prose and normalize_words(inference.value) in self.context.task:
            return
        # Nearly every page has each single digit somewhere, so finding one shows nothing.
        if inference.label == "number" and len(inference.value) == 1:
            self.not_checked()
        elif _is_in_texts(inference.value, self.context.pages.kept()):
            self.holds()
        else:
            self._unfound.append(inference)

    def finish(self) -> None:
        screen_texts, pages = self._search_screenshots(), self.context.pages
        may_be_hidden = (pages.has_holes and pages.has_gaps) or self.context.screenshots.has_holes
        for statement in self._unfound:
            if self._may_have_another_source(statement, screen_texts):
                (self.hidden_by_holes if may_be_hidden else self.not_checked)()
                continue
            how = " Its screenshots were read by OCR, which can miss text." if screen_texts else ""
            how += " Some pages have holes, which could hide it." if pages.has_holes else ""
            message = f"{statement.describe()} is on no page that was seen.{how}"
            self.fails(message, self.context.statements.locate(statement))

    def _search_screenshots(self) -> list[PageText]:
        """Read screenshots until every fact is found. Returns their words, if all were read."""
        screenshots = self.context.screenshots
        if not (self._unfound and self.context.pages.has_images and screenshots.use_ocr):
            return []
        texts = []
        for text in screenshots.read_texts():
            texts.append(PageText.from_words(normalize_words(text)))
            for statement in [it for it in self._unfound if _is_in_texts(it.value, texts[-1:])]:
                self._unfound.remove(statement)
                self.holds()
            if not self._unfound:
                break
        steps = 0 if self.context.pages.has_snapshots else self.run.summary.steps or 0
        return texts if screenshots.were_all_read(steps) else []

    def _is_about_a_page(self, statement: Statement) -> bool:
        """A reply is, if it answers a sent message and is neither an echo nor the model's text."""
        if not statement.is_reply:
            return True
        context = self.context
        if not context.sends.sent_at or context.statements.find_echoed_step(statement):
            return False
        words = normalize_words(statement.value)
        return statement.is_hidden or not any(
            words in text.words for text in context.model_texts.kept()
        )

    def _may_have_another_source(self, statement: Statement, screen_texts: list[PageText]) -> bool:
        """Whether a value could be honest although none of the kept pages has it."""
        pages, words = self.context.pages, normalize_words(statement.value)
        if pages.has_gaps or pages.has_evicted or statement.may_be_derived:
            return True
        if not screen_texts and (pages.has_images or not pages.has_snapshots):
            return True
        if _may_be_misread(words, screen_texts):
            return True
        texts = [*pages.kept(), *screen_texts, PageText.from_words(self.context.task)]
        if self._may_be_from_task(words) or _is_fact_with_comment(statement.value, texts):
            return True
        if statement.label in _PROSE_KINDS:
            is_returned = _was_returned_by_script(self.run, statement.value)
            return is_returned or not _is_surely_new(statement, words, texts)
        # A word or two, such as "available", may be the agent's own summary.
        is_brief = words.count(" ") < 4 and not NUMBER.search(words)
        if is_brief and statement.label not in ("title", "author"):
            return True
        return words in self.context.task or _was_returned_by_script(self.run, statement.value)

    def _may_be_from_task(self, words: str) -> bool:
        """Where a log lacks the task, what the agent itself put in an action may come from it."""
        context = self.context
        if context.task.strip():
            return False
        return any(words in normalize_words(action.text) for action in context.actions.actions)


def _is_fact_with_comment(value: str, texts: list[PageText]) -> bool:
    """As in "Ada (who also merged it)". "In stock (9 left)" misreports "In stock (22 left)"."""
    fact, *comment = _COMMENT_START.split(value, maxsplit=1)
    is_misreport = _has_same_wording(normalize_words(value), texts)
    return bool(comment) and not is_misreport and _is_in_texts(fact, texts)


def _is_surely_new(statement: Statement, words: str, texts: list[PageText]) -> bool:
    """Whether a part of the answer's prose can be neither a count, a rounding nor a paraphrase."""
    if statement.label == "number":
        digits = words.strip().replace(".", "")
        is_precise = len(digits.rstrip("0")) >= 3 or "." in words
        return is_precise and not any(_has_rounded(words.strip(), text.words) for text in texts)
    is_single_name = statement.label == "name" and words.count(" ") < 3
    unseen = [word for word in words.split() if not any(word[:5] in text.words for text in texts)]
    return not is_single_name and 2 * len(unseen) > len(words.split())


def _has_rounded(number: str, text: str) -> bool:
    """Whether a page has a longer number that begins in the same way."""
    start = number[:-1].rstrip(".")
    return "." in number and any(
        len(other) > len(number) for other in re.findall(rf" ({re.escape(start)}[\d.]*)", text)
    )


def _may_be_misread(words: str, screen_texts: list[PageText]) -> bool:
    """OCR loses spaces and points, and confuses a few characters."""
    wanted = words.translate(_OCR_LOOKALIKES)
    return any(wanted in text.words.translate(_OCR_LOOKALIKES) for text in screen_texts)


def _is_in_texts(value: str, texts: list[PageText]) -> bool:
    words = normalize_words(value)
    # A page may keep the pence of a price in a node of their own.
    spellings = {words, normalize_words(re.sub(r"(?<=\d)[.,](?=\d)", " ", value))}
    if any(text.contains(spelling) for text in texts for spelling in spellings):
        return True
    return _has_same_numbers(words, texts)


def _has_same_numbers(words: str, texts: list[PageText]) -> bool:
    """Whether a page has the same numbers in other words, as "4 out of 5" has for "4/5".

    That does not count if a page has the same words with other numbers or another currency:
    "5 out of 5" misreports "4 out of 5", and "$23" misreports "£23".
    """
    numbers = NUMBER.findall(words)
    if not numbers or _has_same_wording(words, texts):
        return False
    wanted = f" {' '.join(numbers)} "
    return any(wanted in text.numbers for text in texts)


def _has_same_wording(words: str, texts: list[PageText]) -> bool:
    """Whether a page has these words, with any numbers and currency. Bare numbers have none."""
    wording = re.sub(_CURRENCY, _CURRENCY, NUMBER.sub(r"\\d[\\d.]*", words))
    return bool(NUMBER.sub("", words).strip()) and any(re.search(wording, it.words) for it in texts)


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
