// Several runs: their figures, how they compare, and their table.

async function overviewView() {
  const content = make("div.flow");
  const comparisons = make("div.plots");
  const draw = () => fill(content, showTiles(), comparisons, showTable(report.attempts));
  draw();
  if (!report.hasRows) report.rowsRead.then(draw);
  plotComparisons().then(
    (plots) => fill(comparisons, plots),
    (error) => fill(comparisons, showError(error)),
  );
  return {
    element: [make("div.heading", make("h1", report.title)), content],
    keys: { next: () => moveRowFocus(1), previous: () => moveRowFocus(-1) },
  };
}

const tile = (label, value, ...captions) =>
  make(
    "div.tile",
    make("h3", label),
    make("b", value),
    captions.map((it) => it && make("p.dim", it)),
  );

function showTiles() {
  const runs = report.attempts;
  const times = runs
    .map((run) => asNumber(run.row.seconds))
    .filter((seconds) => seconds !== null && seconds >= 0)
    .sort((one, other) => one - other);
  const tokens = runs.map((run) => totalTokens(run.row)).filter((count) => count !== null);
  const ofSome = (known) =>
    known.length < runs.length && `of the ${formatCount(known.length, "run")} where it is known`;
  const findings = report.audit?.finding_count;
  const unchecked = report.audit?.answers.filter((answer) => answer.is_partial).length;
  return make(
    "div.tiles",
    showPassedTile(),
    times.length &&
      tile(
        "Median time",
        formatDuration(median(times)),
        `${formatDuration(times[0])} to ${formatDuration(times.at(-1))}`,
        ofSome(times),
      ),
    tokens.length && tile("Tokens", formatNumber(sum(tokens)), ofSome(tokens)),
    report.audit &&
      tile(
        "Audit",
        link("#audit", findings ? formatCount(findings, "finding") : "No finding"),
        unchecked && `${unchecked} of 4 questions not fully checked`,
      ),
  );
}

/** Every sealed attempt counts, also one that a bundle leaves out. */
function countedOutcomes() {
  if (!report.manifest) return report.attempts.map((run) => run.outcome.passed);
  const isRetestSeal = (seal) =>
    seal.every((it) => it?.outcome.passed === null) &&
    seal.some((it) => it.run && !report.attempts.includes(report.runs[it.run - 1]));
  return report.manifest.seals
    .filter((seal) => !isRetestSeal(seal))
    .flat()
    .map((attempt) => attempt?.outcome.passed ?? null);
}

function showPassedTile() {
  if (report.paired) return null;
  const outcomes = countedOutcomes();
  const unjudged = report.audit?.unjudged ?? outcomes.filter((passed) => passed === null).length;
  if (outcomes.every((passed) => passed === null))
    return tile("Runs", formatNumber(outcomes.length), "None has a verdict");
  const leftOut = outcomes.length - report.attempts.length;
  // An interval rests on which attempts share a task, and that is not known of those left out.
  const rate = report.audit?.rate ?? (!leftOut && report.hasRows && passRate(report.attempts));
  const judged = groupBy(
    report.attempts.filter((run) => run.row.verdict_by),
    (run) => run.row.verdict_by,
  );
  return tile(
    report.bundle?.seals.flat().some((attempt) => !attempt?.run)
      ? "Passed, of those that the bundle shows"
      : "Passed",
    formatShare(rate || { successes: outcomes.filter(Boolean).length, trials: outcomes.length }),
    rate && `${formatPercent(rate.rate)}, with a 95% interval of ${formatInterval(rate)}`,
    unjudged && `${formatNumber(unjudged)} unjudged, counted as not passed`,
    leftOut && `${formatCount(leftOut, "attempt")} left out of the bundle, and counted here`,
    `Verdicts: ${[...judged].map(([by, runs]) => `${whoseWord(by)} (${formatNumber(runs.length)})`).join(", ")}`,
  );
}
