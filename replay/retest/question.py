"""Reads what a model was asked at a step, in a form that can be sent to another."""

import re
from functools import cached_property
from itertools import islice
from typing import NamedTuple

from msgspec.structs import replace

from stillframe._core.evidence.base import jsontext
from stillframe._core.evidence.base.log import logger
from stillframe._core.evidence.datamodel.content_encoding import decompress
from stillframe._core.evidence.datamodel.entries import Entry, Message, Request, header_value
from stillframe._core.evidence.datamodel.events import Prompt, Response
from stillframe._core.evidence.datamodel.pieces import CutBody, CutEntry, Cutter, join_entry
from stillframe._core.evidence.decisions.prompt_texts import PromptTexts
from stillframe._core.evidence.dialects.models.base.dialect import ModelDialect
from stillframe._core.evidence.dialects.models.base.edit import edit_body, parse_body
from stillframe._core.evidence.dialects.models.base.registry import ModelPluginError, model_dialects
from stillframe._core.evidence.dialects.models.base.strip import without_images, without_reasoning
from stillframe._core.evidence.dialects.models.base.translate import (
    DELIVERY_SETTINGS,
    needs_translation,
)
from stillframe._core.evidence.dialects.models.server_state import ServerState, uses_server_state
from stillframe._core.evidence.dialects.payloads import Json, parse_json_object
from stillframe._core.evidence.run import Run
from stillframe._core.redact.capture.known_values import MASK
from stillframe._core.replay.retest import askable
from stillframe._core.replay.retest.cut_json import encode_body, parse_outline, parse_whole

MALFORMED = AttributeError, LookupError, TypeError, ValueError
"""What reading or writing a prompt can raise, since an import or a bundle can hold any shape."""

_NO_IMAGES = "the images, as --no-images asks"
_MAX_SKIPPED_ENTRIES = 10_000
_SOCKET_FIELDS: tuple[str, ...] = ("type", "stream_id")
_HEADER_VALUE = re.compile(r"[\w.,=; -]+", re.ASCII)
_HIDDEN_SIGNATURE = re.compile(r'(?i)(?:signature|encrypted_content)":"[^"]*⟦')


class Question(NamedTuple):
    """A prompt, with the request that carried it."""

    prompt: Prompt
    """With the history that the first server kept."""
    body: CutBody | None = None
    """A request in the prompt's dialect that says just this. None where the run has no traffic."""
    headers: tuple[tuple[str, str], ...] = ()
    """The recorded headers that bear on the answer."""
    lost: tuple[str, ...] = ()
    not_askable: str | None = None
    """Why no model can be asked it faithfully."""
    needed_tools: tuple[str, ...] = ()
    """Those that the recorded answer calls."""

    def changed_to(self, prompt: Prompt, *lost: str) -> "Question":
        """The question with another prompt. What that leaves alone stays as it was recorded."""
        if prompt == self.prompt:
            return self
        dialect = model_dialects(plugins=True).find(prompt.dialect)
        edited = None
        if self.body and dialect and not needs_translation(prompt, dialect):
            try:
                edited = edit_body(parse_whole(self.body), prompt, dialect)
            except (*MALFORMED, ModelPluginError):  # Writing it anew reports what is wrong.
                logger.debug("A recorded request cannot be edited", exc_info=True)
        body = encode_body(edited) if edited else None
        return self._replace(prompt=prompt, body=body, lost=self.lost + lost)


def drop_reasoning(question: Question) -> Question:
    return question.changed_to(without_reasoning(question.prompt), "earlier reasoning")


class QuestionReader:
    """Reads the questions of one run."""

    def __init__(self, run: Run, texts: PromptTexts, *, images: bool) -> None:
        self._run = run.as_published()
        self._texts = texts
        self._images = images
        self._cutter = Cutter()
        self._entries = self._run.cut_entries()
        self._next_index = 0

    def read(self, prompt: Prompt, response: Response | None) -> Question:
        question = self._read_traffic(prompt)
        if question.not_askable:
            return question
        try:
            if not self._images:
                question = question.changed_to(without_images(question.prompt), _NO_IMAGES)
            if self._run.header.origin == "publish":
                question = _without_hidden_signatures(question)
            if question.body and len(question.body) == 1:
                question = question._replace(body=self._cutter.cut(question.body[0]))
            return question._replace(
                not_askable=askable.find_gap(question.prompt, response, self._texts),
                lost=question.lost + tuple(askable.find_lesser_gaps(question.prompt, self._texts)),
                needed_tools=tuple(call.name for call in response.tool_calls) if response else (),
            )
        except MALFORMED:
            logger.debug("The prompt of step %s cannot be read", prompt.step, exc_info=True)
            return Question(prompt, not_askable=askable.MALFORMED_PROMPT)

    def _read_traffic(self, prompt: Prompt) -> Question:
        dialect = model_dialects(plugins=True).find(prompt.dialect)
        entry = self._advance_to(prompt.entries[0]) if prompt.entries and dialect else None
        if dialect and isinstance(entry, CutEntry) and isinstance(entry.entry, Request):
            fields = parse_outline(entry.body)
            if fields and not fields.get("background") and not uses_server_state(prompt):
                return Question(prompt, entry.body, _feature_headers(entry.entry, dialect))
        entry = _as_request(entry)
        data = _decompressed(entry) if entry else b""
        body = recorded = parse_json_object(data)
        if uses_server_state(prompt):
            body = recorded and self._state.self_contained(prompt.entries[0], prompt.dialect)
            if not body or not dialect or not (whole := _with_body(prompt, body, dialect)):
                return Question(prompt, not_askable=askable.LOST_HISTORY)
            prompt = whole
        if not body or not dialect:
            return Question(prompt)
        unwanted = _SOCKET_FIELDS if isinstance(entry, Message) else ()
        if unwanted or body.get("background"):  # The answer is to come in the reply instead.
            unwanted += DELIVERY_SETTINGS
        body = {key: value for key, value in body.items() if key not in unwanted}
        settings = {key: value for key, value in prompt.settings.items() if key not in unwanted}
        return Question(
            replace(prompt, settings=settings),
            (data,) if body == recorded else encode_body(body),
            _feature_headers(entry, dialect) if isinstance(entry, Request) else (),
        )

    def _advance_to(self, index: int) -> Entry | CutEntry | None:
        """Prompts mostly come in order. Unlike `cut_entry`, one pass leaves no history cached."""
        if not 0 <= (skipped := index - self._next_index) < _MAX_SKIPPED_ENTRIES:
            return self._entry_at(index)
        self._next_index = index + 1
        return next(islice(self._entries, skipped, None), None)

    def _entry_at(self, index: int) -> Entry | CutEntry | None:
        try:
            return self._run.cut_entry(index)
        except IndexError:  # A bundle may claim any index.
            return None

    def _read_body(self, index: int) -> Json | None:
        entry = _as_request(self._entry_at(index))
        return parse_json_object(_decompressed(entry) or b"{}") if entry else None

    @cached_property
    def _state(self) -> ServerState:
        return ServerState(self._run.entries(), self._read_body)


def _as_request(entry: Entry | CutEntry | None) -> Request | Message | None:
    whole = join_entry(entry) if entry else None
    return whole if isinstance(whole, Request | Message) else None


def _decompressed(entry: Request | Message) -> bytes:
    return decompress(entry.body, entry.headers) if isinstance(entry, Request) else entry.body


def _with_body(prompt: Prompt, body: Json, dialect: ModelDialect) -> Prompt | None:
    try:
        whole = parse_body(body, dialect)
    except MALFORMED:
        logger.debug("The history of step %s cannot be read", prompt.step, exc_info=True)
        return None
    return replace(prompt, messages=whole.messages, tools=whole.tools, settings=whole.settings)


def _feature_headers(request: Request, dialect: ModelDialect) -> tuple[tuple[str, str], ...]:
    values = ((name, header_value(request.headers, name)) for name in dialect.feature_headers)
    return tuple((name, v) for name, v in values if _HEADER_VALUE.fullmatch(v) and MASK not in v)


def _without_hidden_signatures(question: Question) -> Question:
    """A vendor refuses reasoning whose signature a bundle hides."""
    if not _HIDDEN_SIGNATURE.search(jsontext.dumps([t.extra for t in question.prompt.messages])):
        return question
    return drop_reasoning(question)
