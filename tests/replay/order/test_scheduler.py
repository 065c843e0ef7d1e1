"""An unchanged agent gets its answers and its timeouts in the recorded order."""

import pytest

CALLS = "calls = [f'take {seconds}' for seconds in (0.9, 0.3, 1.2, 0.6)]\n"
ARRIVAL = "seen take 0.3,take 0.6,take 0.9,take 1.2\n"


@pytest.mark.parametrize(
    "source",
    [
        """
        import asyncio
        async def main():
            tasks = [asyncio.to_thread(ask, each) for each in calls]
            return [await task for task in asyncio.as_completed(tasks)]
        seen = asyncio.run(main())
        """,
        """
        import asyncio, aiohttp
        seen = []
        async def one(session, text):
            body = {"messages": [{"role": "user", "content": text}]}
            async with session.post(API + "/chat/completions", json=body) as reply:
                seen.append((await reply.json())["choices"][0]["message"]["content"])
        async def main():
            async with aiohttp.ClientSession() as session:
                await asyncio.gather(*(one(session, each) for each in calls))
        asyncio.run(main())
        """,
        """
        from concurrent.futures import ThreadPoolExecutor, as_completed
        with ThreadPoolExecutor(4) as pool:
            seen = [f.result() for f in as_completed([pool.submit(ask, c) for c in calls])]
        """,
    ],
    ids=["as_completed", "gather", "threads"],
)
def test_answers_in_flight_together_come_in_the_recorded_order(model, agents, source):
    source = f"\n        {CALLS}{source}\n        print(ask('seen ' + ','.join(seen)))"
    assert agents.round_trip(model, source) == ARRIVAL


def test_node_gets_its_answers_in_the_recorded_order(model, node_agents):
    source = """
        const seen = [];
        const calls = [0.9, 0.3, 1.2, 0.6].map((seconds) => ask(`take ${seconds}`));
        await Promise.all(calls.map(async (call) => seen.push(await call)));
        console.log(await ask(`seen ${seen}`));
    """
    assert node_agents.round_trip(model, source) == ARRIVAL


WAITS = {
    "future": "ThreadPoolExecutor().submit(slow).result(timeout=0.5)",
    "event": "e = threading.Event(); start(lambda: (slow(), e.set())); e.wait(0.5) or fail()",
    "queue": "q = queue.Queue(); start(lambda: q.put(slow())); q.get(timeout=0.5)",
    "simple queue": "q = queue.SimpleQueue(); start(lambda: q.put(slow())); q.get(timeout=0.5)",
    "join": "t = start(slow); t.join(0.5); t.is_alive() and fail()",
    "lock": "l = threading.Lock(); l.acquire(); start(lambda: (slow(), l.release()));"
    " l.acquire(timeout=0.5) or fail()",
    "socket": "urllib.request.urlopen(API + '/chat/completions', BODY, timeout=0.5)",
    "alarm": "signal.signal(signal.SIGALRM, fail); signal.setitimer(0, 0.5); slow()",
    "wait_for": "asyncio.run(asyncio.wait_for(asyncio.to_thread(slow), 0.5))",
    "uvloop": "import uvloop; uvloop.run(asyncio.wait_for(asyncio.to_thread(slow), 0.5))",
    "anyio": "import anyio; anyio.run(with_anyio)",
    "child": "subprocess.run([sys.executable, 'agent.py', 'slow'], timeout=1)",
}


@pytest.mark.parametrize("wait", WAITS)
def test_a_timeout_that_fired_fires_again(model, agents, wait):
    source = f"""
        import asyncio, queue, signal, subprocess, threading
        from concurrent.futures import ThreadPoolExecutor
        BODY = json.dumps({{"messages": [{{"role": "user", "content": "take 2"}}]}}).encode()
        def slow():
            return ask("take 2")
        def start(work):
            thread = threading.Thread(target=work)
            thread.start()
            return thread
        def fail(*_):
            raise TimeoutError
        async def with_anyio():
            with anyio.fail_after(0.5):
                await anyio.to_thread.run_sync(slow, abandon_on_cancel=True)
        if sys.argv[1:]:
            sys.exit(slow())
        try:
            {WAITS[wait]}
        except (OSError, queue.Empty, subprocess.TimeoutExpired):
            print(ask("fallback"))
    """
    assert agents.round_trip(model, source) == "fallback\n"


@pytest.mark.parametrize(
    "wait",
    [
        "await Promise.race([ask('take 2'), sleep(500).then(() => Promise.reject())])",
        "await ask('take 2', AbortSignal.timeout(500))",
        "await Promise.race([ask('take 2'), timers.setTimeout(500).then(() => Promise.reject())])",
    ],
)
def test_a_timeout_that_fired_in_node_fires_again(model, node_agents, wait):
    source = f"""
        import timers from "node:timers/promises";
        try {{ {wait}; }} catch {{ console.log(await ask("fallback")); }}
    """
    assert node_agents.round_trip(model, source) == "fallback\n"


def test_polling_while_the_model_thinks_goes_round_as_often(model, agents):
    source = """
        import asyncio
        async def main():
            task = asyncio.create_task(asyncio.to_thread(ask, "take 1.1"))
            rounds = 0
            while not (await asyncio.wait([task], timeout=0.25))[0]:
                rounds += 1
            print(ask(f"{rounds} rounds"))
        asyncio.run(main())
    """
    assert int(agents.round_trip(model, source).split()[0]) >= 3


def test_an_interval_in_node_ticks_as_often(model, node_agents):
    source = """
        let ticks = 0;
        const interval = setInterval(() => ticks++, 250);
        await ask("take 1.1");
        clearInterval(interval);
        console.log(await ask(`${ticks} ticks`));
    """
    assert int(node_agents.round_trip(model, source).split()[0]) >= 3


def test_a_timeout_that_did_not_fire_does_not(model, agents):
    source = """
        from concurrent.futures import ThreadPoolExecutor
        def work():
            time.sleep(0.5)
            return ask("take 0.5")
        print(ThreadPoolExecutor().submit(work).result(timeout=20))
    """
    assert agents.round_trip(model, source) == "take 0.5\n"


def test_a_sleep_in_node_is_skipped_and_the_clock_moves_as_if_it_were_not(model, node_agents):
    source = """
        import os from "node:os";
        const [before, reallyBefore] = [Date.now(), os.uptime()];
        await sleep(3000);
        console.log(await ask(`${Date.now() - before}`), os.uptime() - reallyBefore < 2.5);
    """
    slept, was_skipped = node_agents.record(model.url, source).stdout.split()
    assert int(slept) > 2900
    assert was_skipped == "false"
    assert node_agents.replay().stdout == f"{slept} true\n"


@pytest.mark.parametrize(
    "wait",
    [
        "asyncio.run(asyncio.wait_for(asyncio.to_thread(ask, 'take 1'), LIMIT))",
        "urllib.request.urlopen(API + '/chat/completions', BODY, timeout=LIMIT).read()",
    ],
)
def test_a_timeout_that_is_cut_below_the_recorded_delay_fires(model, agents, wait):
    source = f"""
        import asyncio
        BODY = json.dumps({{"messages": [{{"role": "user", "content": "take 1"}}]}}).encode()
        try:
            {wait}
        except OSError:
            ask("cancel")
    """
    agents.record(model.url, source.replace("LIMIT", "30"))
    agents.replay(source.replace("LIMIT", "15"))
    assert "left the recording" in agents.replay(source.replace("LIMIT", "0.3"), code=1).stderr


def test_a_timeout_that_is_cut_in_node_fires(model, node_agents):
    source = "await ask('take 1', AbortSignal.timeout(LIMIT)).catch(() => ask('cancel'));"
    node_agents.record(model.url, source.replace("LIMIT", "30000"))
    done = node_agents.replay(source.replace("LIMIT", "300"), code=1)
    assert "left the recording" in done.stderr
