"""Applies a policy to some sealed runs: finds their secrets, and gives their redacted records."""

import socket
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from msgspec import Struct

from stillframe._core.evidence.base.errors import BadInput
from stillframe._core.evidence.base.limits import deep_recursion
from stillframe._core.evidence.bundle.redacted_records import record_to_event
from stillframe._core.evidence.datamodel.events import Event
from stillframe._core.evidence.dialects.errors import find_failure
from stillframe._core.evidence.run import Run
from stillframe._core.evidence.seal.holes import VERSION_1_STAND_INS
from stillframe._core.evidence.seal.parts import Part, replace_parts
from stillframe._core.evidence.seal.records import SealRecord
from stillframe._core.evidence.seal.roots import ENTRY_KIND, RUN_KIND
from stillframe._core.evidence.seal.run_seal import RunSeal
from stillframe._core.evidence.seal.values import JsonObject
from stillframe._core.redact.apply import half_typed
from stillframe._core.redact.apply.field_rules import STRUCTURAL_FIELDS, FieldRules
from stillframe._core.redact.apply.picture_choices import PictureChooser, PictureOutcome, Searched
from stillframe._core.redact.apply.redactor import Covers, Redactor
from stillframe._core.redact.apply.secret_search import (
    BINARY,
    CODE_DIGITS,
    PASSWORD_DOTS,
    Secret,
    SecretSearch,
)
from stillframe._core.redact.detect import run_knowledge, unmasked_credentials
from stillframe._core.redact.detect.finder import SecretFinder
from stillframe._core.redact.detect.gitleaks.rules import RuleSet
from stillframe._core.redact.detect.person_names import DEFAULT_MODEL, NameRecognizer
from stillframe._core.redact.detect.scan import RunScan
from stillframe._core.redact.detect.secret_rule import plugin_rules
from stillframe._core.redact.pictures.search import PictureSearch
from stillframe._core.redact.policy import Policy
from stillframe._core.redact.profile import spellings
from stillframe._core.redact.profile.file import Profile, find_profile

SealProgress = Callable[[Sequence[RunSeal], str], Iterable[RunSeal]]
"""Wraps a loop over runs, to show its progress under a title."""

_SHOWN_ON_HIDDEN_SITES = {
    *STRUCTURAL_FIELDS,
    *("tap", "method", "dialect", "action", "how", "model", "finish"),
}


class Place(Struct, frozen=True):
    """Where in a bundle a value is."""

    run: str
    step: int
    kind: str
    """An event's kind, `entry` for traffic and output, `run` for the header, or `picture`."""


class Hidden(Struct, frozen=True):
    """A value that a bundle hides."""

    label: str
    rule: str
    """The hole class, such as EMAIL."""
    value: str
    """The secret, or the name of the field. `Policy.keeping(value)` rejects the finding."""
    count: int
    places: tuple[Place, ...]


class RedactedRecord(NamedTuple):
    """A sealed record, with its original and its public JSON. Those are None outside the slice."""

    number: int
    sealed: SealRecord
    hash: bytes
    original: JsonObject | None = None
    public: JsonObject | None = None


class _SearchResult(NamedTuple):
    scans: list[RunScan]
    secrets: list[Secret]
    plugin_secrets: list[Secret]
    """Those of the profile too."""
    profile: Profile | None


def no_progress(seals: Sequence[RunSeal], title: str) -> Iterable[RunSeal]:
    return seals


class Redaction:
    """Some runs under one policy. They are searched for secrets when it is made."""

    @deep_recursion()
    def __init__(
        self,
        seals: Sequence[RunSeal],
        policy: Policy,
        progress: SealProgress = no_progress,
        ancestors: Sequence[Run] = (),
        search: _SearchResult | None = None,
    ) -> None:
        """`ancestors` are the runs that these were made from, whose text they may repeat."""
        self.seals = seals
        self.policy = policy
        self.progress = progress
        self._ancestors = ancestors
        self._search = search or _search_runs(seals, ancestors, policy, progress)
        self.profile = self._search.profile
        self.values = _select_values(self._search, policy)
        """Each text that must not be published."""
        self.searched_pictures = self._search_pictures() if policy.pictures else {}
        if all(seal.tree == 1 for seal in seals):
            self.values = {text: _to_version_1(secret) for text, secret in self.values.items()}
        by_appearance = [secret for secret in (BINARY, PASSWORD_DOTS) if not policy.spares(*secret)]
        # Or a copy inside a longer text would show what is covered.
        if policy.pictures or policy.cover:
            by_appearance.append(BINARY)
        has_split_code = any(scan.knowledge.has_split_code for scan in self._search.scans)
        hides_digits = has_split_code and not policy.spares(*CODE_DIGITS)
        if hides_digits:
            by_appearance.append(CODE_DIGITS)
        self._matcher = SecretSearch(self.values.items(), by_appearance)
        # A script's hash would let a reader test guesses at a secret that is written in it.
        classes = {secret.hole_class for secret in self.values.values()}
        self._field_rules = FieldRules(
            policy, hides_scripts=bool(classes - {"HOME", "HOST"}), hides_digits=hides_digits
        )
        self._covers = [scan.find_covers(self._matcher, policy) for scan in self._search.scans]

    def with_policy(self, policy: Policy) -> "Redaction":
        """The same runs under another policy. They are searched again only if that is needed."""
        is_same_search = _search_settings(policy) == _search_settings(self.policy)
        search = self._search if is_same_search else None
        return Redaction(self.seals, policy, self.progress, self._ancestors, search)

    def new_redactor(self) -> Redactor:
        pictures = PictureChooser(self.policy, self.searched_pictures, self.values)
        return Redactor(self._matcher, self._field_rules, pictures)

    def redact_run(
        self, seal: RunSeal, redactor: Redactor, step: int | None = None
    ) -> Iterator[RedactedRecord]:
        """Each record of a run. `redactor` knows a record's holes until the next is asked for.

        With a `step`, only its records are read, and they have no parts.
        The caller must be inside `deep_recursion()`.
        """
        run_index = self.seals.index(seal)
        scan = self._search.scans[run_index]
        bounds = self.policy.slice()
        reader = seal.new_reader()
        assert redactor.pictures
        redactor.begin_run()
        redactor.pictures.begin_run(seal)
        for index, (sealed, record_hash) in enumerate(seal.records()):
            redactor.pictures.new_files.clear()
            if not bounds.includes(sealed.skeleton) or step not in (None, sealed.skeleton.step):
                yield RedactedRecord(index, sealed, record_hash)
                continue
            original = reader.read(sealed)
            if step is not None and sealed.links:
                original = replace_parts(original, lambda part: part.read())
            covers = self._covers[run_index].get(index, {})
            if sealed.skeleton.kind == ENTRY_KIND:
                unshown = scan.find_entry_covers(index, original, self.policy)
                starts = half_typed.find_covers(index, original, self._covers[run_index])
                covers = unshown | starts | covers
            if self.policy.hosts and (host := scan.sites.find_host(sealed.skeleton.step, original)):
                covers = _cover_all_content(original, Secret("SITE", host))
            public = redactor.redact(original, covers)
            yield RedactedRecord(index, sealed, record_hash, original, public)

    def list_hidden(self) -> list[Hidden]:
        """All that the bundle would hide, under the labels that it would have."""
        _, hidden = self._dry_run
        return hidden

    def list_pictures(self) -> list[PictureOutcome]:
        """What the bundle would do with each picture."""
        redactor, _ = self._dry_run
        assert redactor.pictures
        return redactor.pictures.finish()

    @deep_recursion()
    def locate(self, text: str) -> Counter[Place]:
        """Where in the slice a text is, in any encoding, and how often."""
        if not text.strip():
            raise BadInput("There is nothing to look for. Select some text.")
        matcher = SecretSearch([(text, Secret("SECRET", text))])
        no_field_rules = FieldRules(Policy(off=("DERIVED", "COOKIE")), hides_scripts=False)
        redactor = Redactor(matcher, no_field_rules)
        bounds = self.policy.slice()
        counts = Counter[Place]()
        for scan in self._search.scans:
            covers = scan.find_covers(matcher, Policy(off=("DERIVED",)))
            reader = scan.seal.new_reader()
            redactor.begin_run()
            for index, (sealed, _) in enumerate(scan.seal.records()):
                if bounds.includes(sealed.skeleton):
                    redactor.redact(reader.read(sealed), covers.get(index, {}))
                    if redactor.holes:
                        counts[_to_place(scan.seal, sealed)] += redactor.holes.total()
        return counts

    @deep_recursion()
    def preview(self, run_id: str, step: int) -> list[Event]:
        """A step's events as the bundle would show them."""
        seal = next(seal for seal in self.seals if seal.run.header.id == run_id)
        redactor, _ = self._dry_run
        return [
            record_to_event(record.public)
            for record in self.redact_run(seal, redactor, step)
            if record.public and record.sealed.skeleton.kind not in (RUN_KIND, ENTRY_KIND)
        ]

    def _search_pictures(self) -> dict[RunSeal, dict[bytes, Searched]]:
        """Find what to cover, and add to `values` what the rules find in the pictures."""
        sites = {scan.seal: scan.sites for scan in self._search.scans}
        finder = _make_finder(self.policy, self.profile)
        search = PictureSearch(sites, self.policy, self.values, finder, self.progress)
        self.values |= {it: secret for it, secret in search.values.items() if it not in self.values}
        return search.results

    @cached_property
    def _dry_run(self) -> tuple[Redactor, list[Hidden]]:
        """Redact everything once, since labels are numbered in order of appearance."""
        redactor = self.new_redactor()
        counter = HoleCounter(redactor)
        with deep_recursion():
            for seal in self.progress(self.seals, "Counting"):
                for record in self.redact_run(seal, redactor):
                    counter.add(seal, record)
        return redactor, counter.list_hidden()


class HoleCounter:
    """Counts the holes that a redactor makes, and notes where they are."""

    def __init__(self, redactor: Redactor) -> None:
        self._redactor = redactor
        self._places = defaultdict[str, dict[Place, None]](dict)
        self.counts = Counter[str]()

    def add(self, seal: RunSeal, record: RedactedRecord) -> None:
        """Count the record that the redactor has just made."""
        holes = self._redactor.holes
        if record.public and holes:
            self.counts.update(holes)
            place = _to_place(seal, record.sealed)
            for label in holes:
                self._places[label][place] = None

    def list_hidden(self) -> list[Hidden]:
        return [
            Hidden(label, *self._redactor.secrets[label], count, tuple(self._places[label]))
            for label, count in self.counts.items()
        ]


def _make_finder(policy: Policy, profile: Profile | None) -> SecretFinder:
    model = DEFAULT_MODEL if policy.names is True else policy.names
    rules = [*plugin_rules(), *(spellings.make_rules(profile) if profile else ())]
    names = NameRecognizer(model) if model else None
    return SecretFinder(policy.patterns, names, rules, list(map(RuleSet, policy.gitleaks)))


def _search_runs(
    seals: Sequence[RunSeal], ancestors: Sequence[Run], policy: Policy, progress: SealProgress
) -> _SearchResult:
    profile = find_profile(policy.profile)
    finder = _make_finder(policy, profile)
    scans = [RunScan(seal, finder, policy) for seal in progress(seals, "Searching")]
    for seal in seals:
        # The sealed events do not show a password field that only a plug-in or the config reads.
        if seal.run.has_custom_events():
            _require_working_plugins(seal.run)
            for secret in run_knowledge.find_in_run(seal.run):
                finder.add_secret(*secret)
    for ancestor in ancestors:
        for secret in run_knowledge.find_in_run(ancestor):
            finder.add_secret(*secret)
        for credential in unmasked_credentials.find_in_run(ancestor):
            finder.add_secret("KEY", credential)
    for secret in _find_machine_secrets():
        finder.add_secret(*secret)
    secrets = [Secret(hole_class, value) for value, hole_class in finder.secrets().items()]
    written = spellings.list_written_values(profile) if profile else []
    return _SearchResult(scans, secrets, written + finder.plugin_secrets(), profile)


def _require_working_plugins(run: Run) -> None:
    """What a plug-in failed to read may be a password being typed."""
    failures = {event.entries: line for event in run.events() if (line := find_failure(event))}
    if failures:
        for event in filter(find_failure, run.built_in_events()):
            failures.pop(event.entries, None)
    if failures:
        raise BadInput(
            f"A plug-in failed on {run.reference}, so a typed password could be missed. "
            f"{next(iter(failures.values())).rstrip('.')}. Mend or uninstall the plug-in."
        )


def _search_settings(policy: Policy) -> object:
    """The settings that a search depends on. The others only choose among what it found."""
    return (
        policy.patterns,
        policy.fields,
        policy.hosts,
        policy.names,
        policy.profile,
        policy.gitleaks,
    )


def _select_values(search: _SearchResult, policy: Policy) -> dict[str, Secret]:
    """The texts to hide. The first source that names a text gives it its class."""
    values = {value: Secret("SECRET", value) for value in policy.hide}
    for secret in search.secrets:
        if not policy.spares(*secret):
            values.setdefault(secret.value, secret)
    for scan in search.scans:
        for value, host in scan.sites.values.items():
            values.setdefault(value, Secret("SITE", host))
        for value, secret in scan.knowledge.tabs.find_values():
            if not policy.spares(*secret):
                values.setdefault(value, secret)
    for secret in search.plugin_secrets:
        if not policy.spares(*secret):
            values.setdefault(secret.value, secret)
    return values


def _to_version_1(secret: Secret) -> Secret:
    return Secret(VERSION_1_STAND_INS.get(secret.hole_class, secret.hole_class), secret.value)


def _find_machine_secrets() -> Iterator[Secret]:
    """The home folder and the host name of the machine that publishes."""
    home = str(Path.home())
    if len(home) > 1:
        yield Secret("HOME", home)
    host = socket.gethostname()
    names = {host, host.partition(".")[0]} - {"localhost"}
    # Two letters tell nothing of anyone, and are on many pages by chance.
    yield from (Secret("HOST", name) for name in names if len(name) > 2)


def _to_place(seal: RunSeal, record: SealRecord) -> Place:
    return Place(seal.run.header.label, record.skeleton.step, record.skeleton.kind)


def _cover_all_content(record: JsonObject, secret: Secret) -> Covers:
    return {
        (key,): secret
        for key, value in record.items()
        if value and key not in _SHOWN_ON_HIDDEN_SITES and type(value) in (str, list, dict, Part)
    }
