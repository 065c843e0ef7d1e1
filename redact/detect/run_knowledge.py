"""Gathers what a run itself knows: its secret fields, stored tokens, other tabs and used words."""

import re
from collections.abc import Iterator

from msgspec.structs import replace

from stillframe._core.evidence.base import jsontext
from stillframe._core.evidence.base.bounded_dict import BoundedDict
from stillframe._core.evidence.datamodel.entries import PAGES
from stillframe._core.evidence.datamodel.events import Prompt
from stillframe._core.evidence.datamodel.inspections import SECRET_FIELDS_TOPIC
from stillframe._core.evidence.run import Run
from stillframe._core.evidence.seal.values import JsonObject
from stillframe._core.evidence.stdin import read_pieces
from stillframe._core.redact.apply.secret_search import Secret
from stillframe._core.redact.apply.unshown_traffic import UnshownTraffic
from stillframe._core.redact.detect import stored_values, tab_lists, typed_passwords
from stillframe._core.redact.detect.other_tabs import OtherTabs
from stillframe._core.redact.detect.secret_fields import SecretFields, to_secret
from stillframe._core.redact.detect.service_calls import CallPairing, ServiceCall, collect
from stillframe._core.redact.detect.typed_fields import TypedFields
from stillframe._core.redact.detect.typed_input import find_passwords
from stillframe._core.redact.detect.typed_passwords import TypedPassword

_LONG_TEXT = 200
_MAX_SEEN_TEXTS = 10_000
# A longer text in a command is a library, whose words would make most text look used.
_MAX_SENT_LENGTH = 4096
_MAX_RESULT_LENGTH = 20_000
_NEWEST_TURNS = 3
_RUNS_SCRIPT = re.compile(r"(?i)eval|script|code|cookie|storage")


class RunKnowledge:
    """Give it a run's events, then its entries, and then call `finish`."""

    def __init__(self, *, is_imported: bool) -> None:
        self.traffic = UnshownTraffic(is_imported=is_imported)
        self.tabs = OtherTabs()
        self.typed: list[TypedPassword] = []
        self.has_split_code = False
        """Whether a code was typed into a row of boxes, a digit in each."""
        self._fields = SecretFields()
        self._typing = TypedFields(self._fields)
        self._calls = CallPairing()
        self._stored: set[str] = set()
        self._storage_script = ""
        """What the model last asked for, if that reads cookies or storage."""
        self._seen_texts: BoundedDict[int, None] = BoundedDict(_MAX_SEEN_TEXTS)

    def add_event(self, event: JsonObject) -> None:
        """Of a prompt, only the messages that are new need be there."""
        strings, objects = collect(event)
        texts = [text for text in set(strings) if len(text) < _LONG_TEXT or self._is_new(text)]
        texts = [text for text in sorted(texts) if not text.startswith("data:image/")]
        self.traffic.vocabulary.add(texts)
        listed = list(tab_lists.find_in_objects(objects))
        for text in texts:
            if len(text) > 12:
                listed += tab_lists.find_in_text(text)
                self._fields.add_text(text)
        self.tabs.add_event(event, listed)
        for element in event.get("elements") or [event.get("element") or {}]:
            self._fields.add_element(element)
        match event["kind"]:
            case "effect":
                self._typing.add_effect(event)
            case "response":
                said = "\n".join([event["text"], *map(jsontext.dumps, event["tool_calls"])])
                self._typing.add_response(event, said)
                self._storage_script = said if stored_values.USES_STORAGE.search(said) else ""
            case "snapshot":
                self._typing.add_page(event["text"])
                if _RUNS_SCRIPT.search(event["how"]):
                    self._add_result(event["text"], is_sure=False)
            case "note":
                self._add_result(event["text"], is_sure=event["by"] == "agent")
            case "prompt":
                for turn in filter(None, event["messages"][-_NEWEST_TURNS:]):
                    if turn["role"] != "assistant":
                        self._typing.add_page(turn["text"])
                        self._add_result(turn["text"], is_sure=turn["role"] == "tool")

    def add_entry(self, index: int, entry: JsonObject, body: bytes) -> None:
        self.traffic.add_entry(entry, body)
        if entry.get("topic") == SECRET_FIELDS_TOPIC and (look := jsontext.try_loads(body)):
            self.add_look(look)
        is_request = entry["type"] == "request" and entry.get("tap") != PAGES
        if entry["type"] == "output":
            self.traffic.vocabulary.add([body.decode(errors="replace")])
        elif is_request or (entry["type"] == "message" and entry["by"] == "agent"):
            sent = [body.decode(errors="replace")]
            if len(body) >= _MAX_SENT_LENGTH:  # A prompt's words are known from its event.
                texts = collect(None if is_request else jsontext.try_loads(body.rstrip(b"\0")))[0]
                sent = [text for text in texts if len(text) < _MAX_SENT_LENGTH]
            headers = () if self.traffic.is_imported else entry.get("headers", ())
            self.traffic.vocabulary.add([*sent, entry.get("target", ""), *collect(headers)[0]])
        for call in self._calls.add(entry, body):
            self.traffic.add_method(index, call.method)
            self._add_call(call)

    def add_look(self, look: JsonObject) -> None:
        self._fields.add_look(look)
        self.has_split_code |= sum(len(it) == 1 for it in look.get("values", ())) > 2

    def finish(self) -> Iterator[Secret]:
        """The values that are to be hidden wherever they are."""
        self.traffic.other_sessions = self.tabs.find_sessions()
        for effects in self._typing.list_typing():
            codes, others = typed_passwords.take_split_codes(effects)
            self.has_split_code |= bool(codes)
            self.typed += codes + typed_passwords.find_in_effects(others)
        yield from (to_secret(password.value) for password in self.typed)
        held = self._fields.find_values()
        # A look between two keys has seen the start of a value, which may be an everyday word.
        whole = {it.value for it in held} | {it.value for it in self.typed}
        for secret in sorted(held):
            if not any(it != secret.value and it.startswith(secret.value) for it in whole):
                yield secret
        yield from (Secret("COOKIE", value) for value in sorted(self._stored))

    def _add_call(self, call: ServiceCall) -> None:
        self.tabs.add_call(call)
        self._fields.add_call(call)
        self._stored.update(stored_values.find_in_call(call))
        if call.method == "tools/call":
            strings, objects = collect(call.parse_result())
            self.tabs.add_listed(tab_lists.find_in_objects(objects))
            for text in strings:
                self.tabs.add_listed(tab_lists.find_in_text(text))
                self._fields.add_text(text)

    def _add_result(self, text: str, *, is_sure: bool) -> None:
        """Where a log has no traffic, a script's result is in what follows the model's call."""
        if self._storage_script and len(text) < _MAX_RESULT_LENGTH:
            found = stored_values.find_in_result(self._storage_script, text, is_sure=is_sure)
            self._stored.update(found)

    def _is_new(self, text: str) -> bool:
        is_new = hash(text) not in self._seen_texts
        self._seen_texts[hash(text)] = None
        return is_new


def find_in_run(run: Run) -> Iterator[Secret]:
    """What the events of a run know, and what was typed unseen on its terminal."""
    knowledge = RunKnowledge(is_imported=False)
    for event in run.events():
        if isinstance(event, Prompt):
            event = replace(event, messages=event.messages[-_NEWEST_TURNS:], tools=())
        knowledge.add_event(jsontext.loads(jsontext.dumps(event)))
    for look in run.facts(SECRET_FIELDS_TOPIC):
        knowledge.add_look(look)
    yield from knowledge.finish()
    for piece in read_pieces(run):
        yield from (Secret("PASSWORD", password) for password in find_passwords(piece))
