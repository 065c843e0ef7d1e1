import asyncio
from time import time_ns

import pytest
from aiohttp import web

import stillframe
from tests.fixtures.services import completion


@pytest.mark.parametrize("clock", ["time.time", "time.monotonic", "time.perf_counter_ns"])
def test_polling_until_a_deadline_takes_the_same_path(service, agents, clock):
    source = f"""
        scale = 1e9 if "_ns" in "{clock}" else 1
        def poll(deadline):
            while {clock}() < deadline:
                print(ask("ready?"))
                time.sleep(0.02)
        poll({clock}() + 0.5 * scale)
    """
    assert agents.round_trip(service, source).count("answer") > 1


def test_async_polling_takes_the_same_path_and_no_timeout_fires(service, agents):
    source = """
        import asyncio
        async def watchdog():
            await asyncio.sleep(60)
            os._exit(9)
        async def poll():
            loop = asyncio.get_running_loop()
            deadline = loop.time() + 0.5
            while loop.time() < deadline:
                print(await asyncio.wait_for(asyncio.to_thread(ask, "ready?"), 30))
                await asyncio.sleep(0.05)
        async def after(seconds):
            await asyncio.sleep(seconds)
            print("slept", seconds)
        async def main():
            guard = asyncio.create_task(watchdog())
            async with asyncio.timeout(30):
                await poll()
                await asyncio.gather(after(0.3), after(0.1), after(0.2))
        asyncio.run(main())
    """
    assert agents.round_trip(service, source).endswith("slept 0.1\nslept 0.2\nslept 0.3\n")


@pytest.mark.parametrize("sleep", ["time.sleep(2)", "asyncio.run(nap())"])
def test_a_sleep_is_skipped_and_the_clock_moves_as_if_it_were_not(service, agents, sleep):
    source = f"""
        import asyncio, datetime
        async def nap():
            await asyncio.sleep(2)
        def reading():
            return datetime.datetime.now().timestamp(), os.times().elapsed
        ask("one")
        before = reading()
        {sleep}
        seeming, real = (b - a for a, b in zip(before, reading()))
        ask("two")
        print(seeming > real + 0.5)
    """
    assert agents.record(service.url, source).stdout == "False\n"
    assert agents.replay().stdout == "True\n"
    assert agents.replay(None, "--real-time").stdout == "False\n"


def test_the_clock_starts_at_the_recorded_time_and_random_is_seeded_alike(service, agents):
    source = """
        import random
        print(time.time(), random.random(), list({"a", "b", "c", "d", "e"}), ask("hi"))
    """
    first = agents.record(service.url, source).stdout
    second = agents.round_trip(service, source)
    assert first.split()[1] != second.split()[1]


def test_a_heartbeat_keeps_its_turn_during_a_slow_call(service, agents):
    source = """
        import threading
        done = threading.Event()
        def beat():
            while True:
                time.sleep(0.4)
                if done.is_set():
                    return
                call("/beat")
        thread = threading.Thread(target=beat)
        thread.start()
        ask("slowly")
        done.set()
        thread.join()
    """

    @service.handles
    async def slow_model(request):
        while request.method == "POST" and len(service.requests) < 4:
            await asyncio.sleep(0.05)
        return web.json_response(completion("done"))

    agents.round_trip(service, source)
    assert [request.path for request in service.requests].count("/beat") >= 3


def test_the_patched_functions_behave_like_the_real_ones(agents, cli):
    source = """
        import datetime, pickle
        class Timer:
            clock = time.monotonic
        assert Timer().clock() > 0 and pickle.loads(pickle.dumps(time.time)) is time.time
        assert type(datetime.datetime.now(datetime.timezone.utc)) is datetime.datetime
        try:
            time.sleep(-1)
        except ValueError:
            print(time.strftime("%Y"), time.strftime("%Y", time.gmtime(0)))
    """
    assert cli("record", "--", *agents.script(source)).stdout == agents.replay().stdout != ""


def test_each_forked_child_draws_its_own_random_numbers_again(service, agents):
    source = """
        import random
        for _ in range(2):
            if not os.fork():
                print(random.getrandbits(64), flush=True)
                os._exit(0)
            os.wait()
    """
    assert len(set(agents.round_trip(service, source).split())) == 2


def test_the_clock_can_be_pickled_and_taken_over(agents, cli):
    source = """
        import datetime, cloudpickle, time_machine
        now = cloudpickle.loads(cloudpickle.dumps(datetime.datetime.now))
        with time_machine.travel(10**9, tick=False):
            print(time.time(), now(tz=datetime.UTC).year)
        print(time.time(), now())
    """
    printed = cli("record", "--", *agents.script(source)).stdout
    assert printed.startswith("1000000000.0 2001\n")
    assert agents.replay().stdout == printed


def test_processes_that_race_for_their_jobs_replay(model, agents):
    source = """
        import multiprocessing
        def job(number):
            ask(f"take 0.{number % 3} job {number} at {time.time()}")
        with multiprocessing.get_context("fork").Pool(3) as pool:
            pool.map(job, range(9), chunksize=1)
    """
    agents.record(model.url, source)
    assert agents.replay().report["as_recorded"]


def test_a_name_that_was_imported_before_a_block_reads_the_recorded_clock(store):
    with stillframe.record(store=store) as block:
        recorded = time_ns()
    with stillframe.replay(block.run):
        assert time_ns() == recorded
    assert time_ns() > recorded
