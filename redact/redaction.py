"""Some runs under a policy: what would be hidden, and what would be left."""

import socket
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cached_property
from itertools import chain
from pathlib import Path
from typing import NamedTuple

from msgspec import Struct

from stillframe._core.evidence.base.errors import BadInput
from stillframe._core.evidence.base.limits import allow_depth
from stillframe._core.evidence.bundle.fitting import as_event
from stillframe._core.evidence.datamodel.events import Event
from stillframe._core.evidence.run import Run
from stillframe._core.evidence.seal.records import SealRecord
from stillframe._core.evidence.seal.roots import ENTRY, RUN
from stillframe._core.evidence.seal.sealed import RunSeal
from stillframe._core.evidence.seal.values import Json
from stillframe._core.redact.finding import Finder
from stillframe._core.redact.hiding import Hider
from stillframe._core.redact.matching import BINARY, DOTS, Matcher, Secret
from stillframe._core.redact.names import DEFAULT_MODEL, Names
from stillframe._core.redact.passwords import typed_in
from stillframe._core.redact.places import FRAME, Places
from stillframe._core.redact.policy import Policy
from stillframe._core.redact.scan import Covers, Scan

Progress = Callable[[Sequence[RunSeal], str], Iterable[RunSeal]]
_OF_A_SITE_STAYS = FRAME | {"tap", "method", "dialect", "action", "how", "model", "finish"}


class Place(Struct, frozen=True):
    run: str
    step: int
    kind: str
    """An event's kind, `entry` for traffic and output, or `run` for the header."""


class Hidden(Struct, frozen=True):
    label: str
    rule: str
    value: str
    """The secret, or the name of the field. `Policy.keeping(value)` rejects the finding."""
    count: int
    places: tuple[Place, ...]


class Published(NamedTuple):
    number: int
    frozen: SealRecord
    hash: bytes
    record: Json | None = None
    public: Json | None = None
    """None outside the slice."""


class Redaction:
    def __init__(
        self,
        seals: Sequence[RunSeal],
        policy: Policy,
        progress: Progress = lambda seals, _: seals,
        earlier: "Redaction | None" = None,
        ancestors: Sequence[Run] = (),
    ) -> None:
        """`ancestors` are the runs that these were made from, whose text they may repeat."""
        allow_depth()
        self.seals, self.policy, self.progress = seals, policy, progress
        self._ancestors = ancestors
        self._scans: list[Scan]
        self._found: dict[str, str]
        if earlier and _search_of(earlier.policy) == _search_of(policy):
            self._scans, self._found = earlier._scans, earlier._found
        else:
            model = DEFAULT_MODEL if policy.names is True else policy.names
            finder = Finder(policy.patterns, Names(model) if model else None)
            self._scans = [Scan(seal, finder, policy) for seal in progress(seals, "Searching")]
            for password in chain.from_iterable(map(typed_in, ancestors)):
                finder.add("PASSWORD", password)
            for rule, value in _of_this_machine():
                finder.add(rule, value)
            self._found = finder.secrets()
        self.values = self._values()
        """Each text that must not be published."""
        unasked = [secret for secret in (BINARY, DOTS) if not policy.spares(*secret)]
        self._matcher = Matcher(self.values.items(), unasked)
        # A script's hash would let a reader test guesses at a secret that is written in it.
        in_scripts = any(secret.rule not in ("HOME", "HOST") for secret in self.values.values())
        self._places = Places(policy, hides_scripts=in_scripts)
        self._covers = [scan.covers(self._matcher, policy) for scan in self._scans]

    def _values(self) -> dict[str, Secret]:
        values = {value: Secret("SECRET", value) for value in self.policy.hide}
        for value, rule in self._found.items():
            if value not in values and not self.policy.spares(rule, value):
                values[value] = Secret(rule, value)
        for scan in self._scans:
            for value, host in scan.sites.values.items():
                values.setdefault(value, Secret("SITE", host))
        return values

    def under(self, policy: Policy) -> "Redaction":
        """The same runs under another policy. They are searched again only if that is needed."""
        return Redaction(self.seals, policy, self.progress, self, self._ancestors)

    def hider(self) -> Hider:
        return Hider(self._matcher, self._places)

    def published(
        self, seal: RunSeal, hider: Hider, step: int | None = None
    ) -> Iterator[Published]:
        """Each record of a run. `hider` tells of its holes until the next is asked for."""
        which, bounds = self.seals.index(seal), self.policy.slice()
        sites = self._scans[which].sites
        for index, (frozen, its_hash) in enumerate(seal.records()):
            if not bounds.holds(frozen.skeleton) or step not in (None, frozen.skeleton.step):
                yield Published(index, frozen, its_hash)
                continue
            record = frozen.record(seal.run)
            covers = self._covers[which].get(index, {})
            if self.policy.hosts and (host := sites.host_of(frozen.skeleton.step, record)):
                covers = _all_of(record, Secret("SITE", host))
            yield Published(index, frozen, its_hash, record, hider.public(record, covers))

    @cached_property
    def _tally(self) -> tuple[Hider, list[Hidden]]:
        hider, tally = self.hider(), Tally()
        for seal in self.progress(self.seals, "Counting"):
            for each in self.published(seal, hider):
                tally.add(seal, each, hider)
        return hider, tally.findings(hider)

    def findings(self) -> list[Hidden]:
        """All that the bundle would hide, under the labels that it would have."""
        return self._tally[1]

    def places(self, text: str) -> Counter[Place]:
        """Where in the slice a text is, in any encoding, and how often."""
        if not text.strip():
            raise BadInput("There is nothing to look for. Select some text.")
        matcher = Matcher([(text, Secret("SECRET", text))])
        hider = Hider(matcher, Places(Policy(off=("DERIVED", "COOKIE")), hides_scripts=False))
        found, bounds = Counter[Place](), self.policy.slice()
        for scan in self._scans:
            covers = scan.covers(matcher, Policy(off=("DERIVED",)))
            for index, (frozen, _) in enumerate(scan.seal.records()):
                if bounds.holds(frozen.skeleton):
                    hider.public(frozen.record(scan.seal.run), covers.get(index, {}))
                    found[_place(scan.seal, frozen)] += hider.holes.total()
        return +found

    def preview(self, run: str, step: int) -> list[Event]:
        """A step's events as the bundle would show them. `run` is the run's id."""
        seal = next(seal for seal in self.seals if seal.run.header.id == run)
        return [
            as_event(each.public)
            for each in self.published(seal, self._tally[0], step)
            if each.public and each.frozen.skeleton.kind not in (RUN, ENTRY)
        ]


class Tally:
    def __init__(self) -> None:
        self.counts = Counter[str]()
        self._places: defaultdict[str, dict[Place, None]] = defaultdict(dict)

    def add(self, seal: RunSeal, record: Published, hider: Hider) -> None:
        if record.public and hider.holes:
            self.counts.update(hider.holes)
            place = _place(seal, record.frozen)
            for label in hider.holes:
                self._places[label][place] = None

    def findings(self, hider: Hider) -> list[Hidden]:
        return [
            Hidden(label, *hider.secrets[label], count, tuple(self._places[label]))
            for label, count in self.counts.items()
        ]


def _place(seal: RunSeal, frozen: SealRecord) -> Place:
    return Place(seal.run.header.label, frozen.skeleton.step, frozen.skeleton.kind)


def _all_of(record: Json, secret: Secret) -> Covers:
    return {
        (key,): secret
        for key, value in record.items()
        if value and key not in _OF_A_SITE_STAYS and type(value) in (str, list, dict)
    }


def _search_of(policy: Policy) -> object:
    return policy.patterns, policy.fields, policy.hosts, policy.names


def _of_this_machine() -> Iterator[tuple[str, str]]:
    if len(home := str(Path.home())) > 1:
        yield "HOME", home
    host = socket.gethostname()
    names = {host, host.partition(".")[0]} - {"localhost"}
    # Two letters tell nothing of anyone, and are on many pages by chance.
    yield from (("HOST", name) for name in names if len(name) > 2)
