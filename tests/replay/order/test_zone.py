"""The agent gets the recorded time, time zone and locale."""

THEN = {"TZ": "Pacific/Kiritimati", "LANG": "de_DE.UTF-8"}
NOW = {"TZ": "Pacific/Pago_Pago", "LANG": "C.UTF-8", "LC_TIME": "C"}  # Always another day.


def test_python_reads_the_same_in_another_zone(model, agents):
    source = """
        from datetime import date, datetime
        from zoneinfo import ZoneInfo
        start, counter = datetime.now(), time.perf_counter()
        print(ask(datetime.now().strftime("%A, %d %B %Y %H:%M:%S.%f")))
        print(ask(f"{date.today()} {time.strftime('%c %Z')} {start.astimezone().tzname()}"))
        print(ask(str(datetime.now(ZoneInfo("Asia/Kolkata")))))
        print(ask(f"{datetime.now() - start} {time.perf_counter() - counter}"))
        print(ask(f"{os.environ['LANG']} {os.environ.get('LC_TIME')}"))
    """
    printed = agents.record(model.url, source, env=THEN).stdout
    assert "+14" in printed
    assert agents.replay(None, "--strict", env=NOW).stdout == printed


def test_node_reads_the_same_in_another_zone(model, node_agents):
    source = """
        const start = performance.now();
        const format = new Intl.DateTimeFormat(undefined, { dateStyle: "full", timeStyle: "long" });
        const values = [new Date(), Date(), Date.now(), format.format(), process.uptime()];
        values.push(new Date().toLocaleString(), performance.now() - start);
        console.log(await ask(values.join()));
    """
    printed = node_agents.record(model.url, source, env=THEN).stdout
    assert "GMT+1400" in printed
    assert node_agents.replay(None, "--strict", env=NOW).stdout == printed
