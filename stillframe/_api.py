"""The public names that need our inner packages."""

from evidence.errors import StillframeError as StillframeError
from evidence.events import Check as Check
from evidence.events import Effect as Effect
from evidence.events import Event as Event
from evidence.events import Note as Note
from evidence.events import Prompt as Prompt
from evidence.events import Response as Response
from evidence.events import Snapshot as Snapshot
from evidence.events import Step as Step
from evidence.run import Run as Run
from evidence.store import Store as Store
from stillframe.recording import Diverged as Diverged
from stillframe.recording import record as record
from stillframe.recording import replay as replay
