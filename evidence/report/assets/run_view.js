// One run: its task and answer, then its steps.

const ORIGIN_NOTES = new Map([
  ["import", "imported from another tool’s log"],
  ["retest", "the pages and prompts are another run’s"],
]);

async function runView(run) {
  const steps = await run.steps();
  const toFrame = (step) => ({
    number: step.number,
    href: run.href(step.number),
    tone: step.hasFailure || step.findings.length ? "bad" : undefined,
    step,
    show: () => showStep(step),
  });
  const film = steps.length ? makeFilmstrip(steps.map(toFrame)) : null;
  const attempt = make("div.flow", showAttempt(run));
  if (!report.hasRows) report.rowsRead.then(() => fill(attempt, showAttempt(run)));
  const stepNumbers = new Set(steps.map((step) => step.number));
  const findings = run.findings.filter((finding) => !stepNumbers.has(finding.step));
  const atSteps = [...new Set(run.findings.map((finding) => finding.step))].filter((step) =>
    stepNumbers.has(step),
  );
  const neighbour = (offset) => report.attempts[report.attempts.indexOf(run) + offset];
  const go = (other) => other && location.assign(other.href());
  return {
    title: run.name,
    element: [
      make("div.heading", make("h1", run.name), make("p", showVerdict(run)), showComparisons(run)),
      attempt,
      findings.map((finding) => make("p.problem", make("b", "Finding: "), finding.message)),
      atSteps.length &&
        make(
          "p.problem",
          make("b", "The audit has findings at "),
          atSteps.map((step, at) => [at && ", ", link(run.href(step), `step ${step}`)]),
        ),
      run.uncaptured.map((text) => make("p.dim", text)),
      film?.element,
      await showAboutRun(run, !film),
    ],
    turnTo: film?.turnTo,
    keys: { ...film?.keys, nextRun: () => go(neighbour(1)), previousRun: () => go(neighbour(-1)) },
  };
}

function showAttempt({ row, record, outcome, label }) {
  const part = (title, name, where) => {
    const heading = makeWith(
      "h3",
      { title: row.found?.[name] ? `The run does not state it. This is from ${where}.` : false },
      title,
    );
    return isPresent(row[name]) && make("section", heading, textBlock(row[name], "div.text"));
  };
  const parts = [
    part("Task", "task", "its first prompt"),
    part("Answer", "answer", "its last responses or its output"),
  ];
  const tokens = formatTokens(row);
  const held = outcome.checks.filter((check) => check.ok).length;
  return [
    parts.some(Boolean) && make("div.attempt", parts),
    dotted(
      "p.dim",
      row.steps && formatCount(row.steps, "step"),
      formatDuration(row.seconds),
      tokens && `tokens: ${tokens}`,
      outcome.checks.length && `${held} of ${formatCount(outcome.checks.length, "check")} held`,
      row.model,
      report.bundle && `published as ${label}`,
      ORIGIN_NOTES.get(member(record, "header", "origin")),
    ),
  ];
}

/** Links to this run beside its retests, and a list of all the others. */
function showComparisons(run) {
  const others = report.runs.filter((other) => other !== run);
  if (!others.length) return null;
  const hrefTo = (other) =>
    run.isRetestOf(other) ? compareHref(other, run) : compareHref(run, other);
  const related = others.filter((other) => other.isRetestOf(run) || run.isRetestOf(other));
  const isAlike = (other) =>
    Number(isPresent(run.row.task_id) && other.row.task_id === run.row.task_id);
  const choices = others
    .filter((other) => !other.isRetest)
    .sort((one, other) => isAlike(other) - isAlike(one));
  const options = choices.map((other) =>
    makeWith("option", { value: hrefTo(other) }, plainText(other.name)),
  );
  const choose = (event) => event.target.value && location.assign(event.target.value);
  return make(
    "div.actions",
    related.map((other) => makeWith("a.button", { href: hrefTo(other) }, "Beside ", other.name)),
    options.length &&
      makeWith(
        "select",
        { onchange: choose, "aria-label": "Compare with" },
        makeWith("option", { value: "" }, "Compare with…"),
        options,
      ),
  );
}

async function showAboutRun(run, isOpen) {
  const { record, outcome } = run;
  const names = member(record, "checks");
  const checks = outcome.checks.map((check, index) =>
    showCheck(Array.isArray(names) ? names[index] : names, check),
  );
  const entries = await run.entries();
  const streams = ["stdout", "stderr"].filter((stream) =>
    entries.some((entry) => entry.stream === stream),
  );
  const showSource = async () => {
    const [source] = await run.facts("record");
    return isObject(source) ? fieldList(Object.entries(source)) : textBlock(source);
  };
  return make(
    "footer",
    checks.length &&
      folded("Checks", () => checks, isOpen || outcome.checks.some((check) => !check.ok)),
    entries.some((entry) => entry.topic === "record") &&
      folded("Its record in the log", showSource, isOpen),
    streams.map((stream) =>
      folded(`What it printed on ${stream}`, async () => textBlock(await run.output(stream))),
    ),
    folded("Provenance", async () => [
      fieldList(await describeProvenance(run)),
      folded("As JSON", () => textBlock(formatJson(record))),
    ]),
  );
}

async function describeProvenance(run) {
  const header = (key) => member(run.record, "header", key);
  const provenance = (key) => member(run.record, "provenance", key);
  const started = new Date(header("started") * 1000);
  const services = isObject(provenance("services")) ? Object.entries(provenance("services")) : [];
  const describe = (value, ...keys) =>
    [...new Set(keys.map((key) => asText(member(value, key))))].filter(Boolean).join(", ");
  const [origin] = await run.facts("origin");
  return [
    ["Id", header("id")],
    [
      "Started",
      header("started") && isFinite(started)
        ? `${started.toISOString().slice(0, 19).replace("T", " ")} UTC`
        : header("started"),
    ],
    ["Command", asList(header("command")).map(asText).join(" ")],
    ["Imported from", describe(origin, "path", "file", "format", "place", "sha256")],
    ["Device", describe(member(run.record, "provenance"), "device", "platform", "cpu")],
    ["Commit", provenance("git_commit")],
    ...services.map(([name, service]) => [
      name,
      describe(service, "model", "version", "model_sha256"),
    ]),
  ];
}
