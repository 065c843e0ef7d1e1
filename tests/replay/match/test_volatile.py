import uuid
from datetime import UTC, datetime

import pytest
from aiohttp import web

from stillframe._core.replay.match.timestamps import Period
from stillframe._core.replay.match.volatile import Bindings
from tests.fixtures.services import completion

IMPORTS = "import datetime, tempfile, uuid; now = datetime.datetime.now\n"


@pytest.fixture
def echo(service):
    @service.handles
    async def answer(request):
        said = (await request.json())["messages"][0]["content"] if request.can_read_body else ""
        return web.json_response(completion(said))

    return service


@pytest.mark.parametrize(
    ("value", "kind"),
    [
        ("str(uuid.uuid4())", "uuid"),
        ("uuid.uuid4().hex", "id"),
        ("uuid.uuid4().hex[:8]", "id"),
        ("tempfile.TemporaryDirectory().name + '/a.pdf'", "path"),
    ],
)
def test_an_invented_value_is_bound_both_ways_but_not_under_strict(echo, agents, value, kind):
    source = (
        f"{IMPORTS}v = {value}; print(ask(f'one {{v}}') == f'one {{v}}', v in ask(f'two {{v}}'))"
    )
    agents.record(echo.url, source)
    done = agents.replay()
    assert done.stdout == "True True\n"
    assert [binding["kind"] for binding in done.report["bindings"]] == [kind]
    assert f"Bound the {kind}" in done.stderr
    agents.replay(None, "--strict", code=1)


def test_a_cache_buster_and_a_multipart_boundary_are_bound(service, agents):
    source = r"""
        call("/page?_=" + os.urandom(5).hex())
        edge = "----Form" + os.urandom(9).hex()
        call("/upload", f"--{edge}\r\n\r\nphoto\r\n--{edge}--\r\n".encode())
    """
    agents.record(service.url, source)
    assert [b["kind"] for b in agents.replay().report["bindings"]] == ["cachebuster", "boundary"]
    assert "photo" in agents.replay(source.replace("photo", "video"), code=1).stderr


def test_a_taps_address_is_bound_even_under_strict(echo, agents):
    agents.record(echo.url, "print(ask(API) == API)")
    assert agents.replay(None, "--strict").stdout == "True\n"


@pytest.mark.parametrize(
    ("first", "second"),
    [
        (str(uuid.UUID(int=1)), str(uuid.UUID(int=2))),
        (f"{datetime.now():%Y-%m-%d}", "2031-05-06"),
        ("2031-05-06T10:00:00", "2031-05-06T10:00:01"),
    ],
)
@pytest.mark.parametrize("place", ["script", "argument", "variable"])
def test_a_change_to_the_tasks_own_id_or_date_is_a_divergence(
    echo, agents, cli, first, second, place
):
    def run(value, *start, code):
        where = {"script": repr(value), "argument": "sys.argv[1]", "variable": "os.environ['T']"}
        command = agents.script(f"ask('order ' + {where[place]})")
        command += [value] * (place == "argument")
        return cli(*start, "--", *command, env={"T": value * (place == "variable")}, code=code)

    run(first, "record", "--tap", f"API={echo.url}", code=0)
    assert second in run(second, "replay", "last", code=1).stderr


def test_an_id_that_came_from_a_service_is_never_volatile(service, agents):
    @service.handles
    async def products(_):
        return web.json_response([uuid.uuid4().hex, uuid.uuid4().hex])

    source = IMPORTS + "ids = json.loads(call('/list')[1]); call('/buy/' + ids[0])"
    agents.record(service.url, source)
    agents.replay(source.replace("ids[0]", "ids[1]"), code=1)
    agents.replay(source.replace("ids[0]", "uuid.uuid4().hex"), code=1)


def test_a_value_stays_bound_for_the_rest_of_the_run(echo, agents):
    source = IMPORTS + "v = uuid.uuid4(); ask(f'one {v}'); ask(f'two {v}')"
    agents.record(echo.url, source)
    done = agents.replay(source.replace("two {v}", "two {uuid.uuid4()}"), code=1)
    assert done.report["divergences"][0]["step"] == 2


def test_a_real_change_is_shown_and_not_the_id_beside_it(echo, agents):
    source = IMPORTS + "ask(f'{uuid.uuid4()} buy one')"
    agents.record(echo.url, source)
    assert "now       <uuid> buy ten" in agents.replay(source.replace("one", "ten"), code=1).stderr


NOON = datetime(2026, 3, 4, 12, 0, 30, tzinfo=UTC).timestamp()


@pytest.mark.parametrize(
    ("then", "another"),
    [
        ("2026-03-04", "2026-03-05"),
        ("2026-03-04T12:00:35.5Z", "2026-03-04T12:05:35Z"),
        ("2026-03-04 14:00", "2026-03-04 13:00"),
        (str(int(NOON * 1000)), str(int(NOON * 1000) + 900_000)),
        ("2:00:31 PM", "2:00:31 AM"),
        ("Wednesday, March 4, 2026", "March 4, 2025"),
        ("04.03.2026", "05.03.2026"),
    ],
)
def test_only_the_present_counts_as_the_current_time(then, another):
    period = Period(NOON, NOON + 10, utc_offset=7200)
    assert period.includes(then)
    assert not period.includes(another)


@pytest.mark.parametrize("form", ["%Y%m%d_%H%M%S", "%Y-%m-%d_%H-%M-%S", "%Y%m%dT%H%M%S"])
def test_the_time_in_a_file_name_is_bound_only_if_it_is_the_present(form):
    def name(seconds):
        return datetime.fromtimestamp(seconds, UTC).strftime(f"shot_{form}.png").encode()

    then = 1_700_000_000
    bindings = Bindings(Period(then, then + 30, 0), b"", {}, strict=False)
    assert bindings.shape(name(then)) == b"shot_<time>.png"
    assert bindings.try_bind(name(then + 20), name(then + 1), lambda _: False)
    assert not bindings.try_bind(name(then + 20), name(then - 3600), lambda _: False)
