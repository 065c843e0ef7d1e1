// The plots. They are plain elements placed by percentages, so their text keeps its size on a phone.

const MAX_RATE_ROWS = 40;
const MAX_BARS = 600;

const percent = (share) => `${share * 100}%`;
const plot = (title, subtitle, ...content) =>
  make("figure.card.plot", make("h3", title), subtitle && make("p.dim", subtitle), content);
const axis = (...labels) =>
  make(
    "p.axis.dim",
    labels.map((label) => make("span", label)),
  );

/** For each row, a dot at its rate on a line for its interval. What is in no rate stands beside it. */
function plotRates(title, subtitle, rows) {
  const showRow = ({ name, rate, remarks }) =>
    make(
      "div.rate",
      make(
        "p.axis",
        make("span", make("b", name), " ", dotted("span.dim", ...remarks)),
        make("span", rate ? `${formatShare(rate)} (${formatInterval(rate)})` : "no rate"),
      ),
      rate &&
        make(
          "div.track",
          makeWith("span.interval", {
            style: { left: percent(rate.low), width: percent(rate.high - rate.low) },
          }),
          makeWith("span.dot", { style: { left: percent(rate.rate) } }),
        ),
    );
  const more =
    rows.length > MAX_RATE_ROWS &&
    folded(`${rows.length - MAX_RATE_ROWS} more`, () => rows.slice(MAX_RATE_ROWS).map(showRow));
  return (
    rows.some((row) => row.rate || row.remarks.some(Boolean)) &&
    plot(
      title,
      subtitle,
      rows.slice(0, MAX_RATE_ROWS).map(showRow),
      more,
      axis("0%", "50%", "100%"),
    )
  );
}

async function plotComparisons() {
  await report.rowsRead;
  const models = await readRetests();
  const slice = report.runs.some((run) => run.isSlice) ? " Only the steps in the slice count." : "";
  const right = models.map((model) => model.right).filter((row) => row.rate);
  return [
    plotSeries(),
    report.paired && plotPaired(report.paired),
    plotRates(
      "Retests: the same choice as recorded",
      `Of the answers that were compared, with 95% intervals.${slice}`,
      models.map((model) => model.agreed),
    ),
    plotRates(
      "Retests: a right choice",
      `Of the steps where the right one is known, with 95% intervals.${slice}`,
      right,
    ),
  ];
}

function plotSeries() {
  const groups = [
    ...groupBy(
      report.attempts.filter((run) => run.group),
      (run) => run.group,
    ),
  ];
  if (groups.length < 2 || report.attempts.every((run) => run.outcome.passed === null)) return null;
  const isPartial = countedOutcomes().length > report.attempts.length;
  const toRow = ([name, runs]) => {
    const unjudged = runs.filter((run) => run.outcome.passed === null).length;
    return {
      name,
      rate: passRate(runs),
      remarks: [unjudged && `${formatNumber(unjudged)} unjudged, counted as not passed`],
    };
  };
  return plotRates(
    "Passed",
    `${isPartial ? "Only of the attempts that the bundle shows" : "Of all attempts"}, with 95% intervals.`,
    groups.map(toRow),
  );
}

function plotPaired({
  first,
  second,
  both,
  only_first,
  only_second,
  neither,
  p,
  differ,
  unpaired,
  by_label,
}) {
  const verdict = differ
    ? `${only_first > only_second ? first : second} passes more`
    : "The data cannot tell which passes more";
  const shares = [
    ["Both", both, "good"],
    [`Only ${first}`, only_first, "first"],
    [`Only ${second}`, only_second, "second"],
    ["Neither", neither, "open"],
  ];
  const subtitle = `${verdict} (McNemar’s exact test, p = ${p.toPrecision(2)}). ${formatCount(unpaired, "task")} not compared, as only one side has them.`;
  const doubt =
    by_label &&
    ` ${formatCount(by_label, "pair")} matched by a hole’s label, which may hide different tasks.`;
  return plot("Tasks, by who passed", [subtitle, doubt], stackedBar(shares, formatNumber));
}

/** Each share is a label, an amount and a tone. */
function stackedBar(shares, format) {
  const total = sum(shares.map(([, amount]) => amount));
  return [
    make(
      "div.stack",
      shares.map(([, amount, tone]) =>
        makeWith(`span.swatch.${tone}`, { style: { width: percent(amount / total) } }),
      ),
    ),
    shares.map(([label, amount, tone]) =>
      make(
        "p.axis",
        make("span", make(`span.swatch.key.${tone}`), label),
        make("span", format(amount)),
      ),
    ),
  ];
}

/** The rows of each retested model, added up as `retest` does. */
async function readRetests() {
  const retests = [];
  for (const run of report.runs.filter((it) => it.isRetest)) {
    const [facts] = await run.facts("retest");
    const notes = await run.parts.expand(await run.events("note"));
    const scores = notes
      .map((note) => ({ step: note.step, score: member(note, "data", "retest") }))
      .filter((it) => isPresent(it.score));
    const stored = run.group || run.name;
    const isKnown = isObject(facts) && !hasHole([facts.retest, facts.column]);
    const key = isKnown ? asText([facts.retest, facts.column]) : stored;
    const name =
      member(facts, "about", "named") === false
        ? `${asText(run.row.model)}, the recorded model asked again`
        : stored;
    retests.push({
      key,
      name,
      scores,
      parent: asText(run.parent ?? member(run.record, "header", "position")),
    });
  }
  return [...groupBy(retests, (retest) => retest.key).values()].map(addUpRetests);
}

function addUpRetests(retests) {
  const trials = retests.flatMap(({ parent, scores }) => scores.map((it) => ({ ...it, parent })));
  // A cluster is a run. A single run has no others to vary from, so there it is a step.
  const isOneRun = new Set(retests.map((retest) => retest.parent)).size === 1;
  const rateOf = (measure) => {
    const known = trials.filter(({ score }) => typeof measure(score) === "boolean");
    const clusters = [
      ...groupBy(known, (trial) => (isOneRun ? trial.step : trial.parent)).values(),
    ];
    return (isOneRun ? clusteredRate : conservativeRate)(
      clusters.map((all) => [all.filter(({ score }) => measure(score)).length, all.length]),
    );
  };
  const unscored = groupBy(
    trials.filter(({ score }) => agreementOf(score) === null),
    ({ score }) => {
      const kind = asText(member(score, "kind"));
      return hasHole(kind) ? "not compared" : kind;
    },
  );
  const others = [...unscored]
    .filter(([kind]) => kind !== "not compared")
    .map(([kind, all]) =>
      kind === "error" ? formatCount(all.length, kind) : `${all.length} ${kind}`,
    );
  const judged = trials.filter(({ score }) => member(score, "is_model_labelled") === true).length;
  const { name } = retests[0];
  return {
    agreed: {
      name,
      rate: rateOf(agreementOf),
      remarks: [
        `${unscored.get("not compared")?.length ?? 0} not compared`,
        ...others,
        judged && `${judged} model-labelled`,
      ],
    },
    right: { name, rate: rateOf((score) => member(score, "right")), remarks: [] },
  };
}

async function plotsView() {
  const runs = report.attempts;
  const plots = [
    await plotComparisons(),
    plotRunTimes(runs),
    await plotTimeSpent(runs),
    await plotTelemetry(runs),
  ]
    .flat()
    .filter(Boolean);
  return {
    title: "Plots",
    element: [
      make("div.heading", make("h1", "Plots")),
      plots.length
        ? make("div.plots", plots)
        : make("p.dim", "These records have no times, readings or comparisons to plot."),
    ],
  };
}

function plotRunTimes(allRuns) {
  const runs = allRuns.slice(0, MAX_BARS);
  const longest = Math.max(0, ...runs.map((run) => asNumber(run.row.seconds) ?? 0));
  if (runs.length < 2 || !longest) return null;
  const bar = (run) => {
    const title = `${plainText(run.name)}: ${plainText(formatDuration(run.row.seconds))}`;
    return makeWith(`a.swatch.${toneOf(run.outcome.passed)}`, {
      href: run.href(),
      title,
      style: { height: percent(Math.max(asNumber(run.row.seconds) ?? 0, 0) / longest) },
    });
  };
  const key = [
    [true, "passed"],
    [false, "failed"],
    [null, "unjudged"],
  ].map(([ok, label]) => [make(`span.swatch.key.${toneOf(ok)}`), `${label} `]);
  return plot(
    "Time of each run",
    [`The longest took ${formatDuration(longest)}. `, key],
    make(runs.length < 100 ? "div.bars.spaced" : "div.bars", runs.map(bar)),
    axis("run 1", `run ${runs.length} of ${allRuns.length}`),
  );
}

async function plotTimeSpent(runs) {
  const spent = { model: 0, browser: 0, rest: 0 };
  // A slice lacks some calls, and a retest's snapshots took their time in another run.
  for (const run of runs.filter((it) => !it.isSlice && !it.isRetest && asNumber(it.row.seconds))) {
    let [countedUntil, counted] = [0, 0];
    for (const event of await run.events("response", "snapshot", "effect")) {
      const [seconds, end] = [asNumber(event.seconds) ?? 0, asNumber(event.time)];
      const share = Math.max(end === null ? seconds : Math.min(seconds, end - countedUntil), 0);
      if (seconds) countedUntil = Math.max(countedUntil, end ?? 0);
      spent[event.kind === "response" ? "model" : "browser"] += share;
      counted += share;
    }
    spent.rest += Math.max(run.row.seconds - counted, 0);
  }
  const shares = [
    ["The model", spent.model, "first"],
    ["Browser commands", spent.browser, "second"],
    ["The agent, and waiting", spent.rest, "open"],
  ];
  return (
    spent.model + spent.browser > 0 &&
    plot("Where the time went", "", stackedBar(shares, formatDuration))
  );
}

async function plotTelemetry(runs) {
  const readings = (await Promise.all(runs.map((run) => run.facts("telemetry")))).flat();
  return [
    ["battery", "Battery", "%"],
    ["temperature", "Temperature", " °C"],
  ].map(([key, title, unit]) => {
    const all = readings
      .map((reading) => asNumber(member(reading, key)))
      .filter((value) => value !== null);
    if (all.length < 2) return null;
    const values = all.filter((_, index) => index % Math.ceil(all.length / MAX_BARS) === 0);
    const [low, high] = [Math.min(...values), Math.max(...values)];
    const dot = (value, index) =>
      makeWith("span.dot", {
        style: {
          left: percent(index / (values.length - 1)),
          top: percent(high > low ? (high - value) / (high - low) : 0.5),
        },
      });
    const format = (value) => formatNumber(value) + unit;
    return plot(
      title,
      `Between ${format(low)} and ${format(high)}.`,
      make("div.scatter", values.map(dot)),
      axis(`first reading, ${format(all[0])}`, `last, ${format(all.at(-1))}`),
    );
  });
}
