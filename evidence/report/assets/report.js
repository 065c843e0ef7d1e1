// What the file holds: a bundle's own records, or an export.

/** Both kinds of file begin with one block that lists the runs. */
async function loadReport() {
  const index = parseJson(await blocks.read("index"));
  const report = index.seals ? await loadBundle(index) : loadExport(index);
  const attempts = report.runs.filter((run) => !run.isRetest);
  // A retest beside its run is no attempt at the task.
  report.attempts = attempts.length ? attempts : report.runs;
  report.title ||= titleOf(report.attempts);
  return report;
}

function loadExport(index) {
  const parts = new Parts("parts.jsonl");
  const runs = index.runs.map((fields, at) => new Run({ ...fields, number: at + 1, parts }));
  shortenNames(runs);
  for (const finding of index.audit.findings) runs[finding.run - 1]?.findings.push(finding);
  return { ...index, runs, rowsRead: Promise.resolve(), hasRows: true };
}

/** The runs of a folder are named by their paths. Of the part that they share, only the end is kept. */
function shortenNames(runs) {
  const paths = runs.map((run) => run.name.split("/"));
  let shared = 0;
  while (paths.every((path) => path.length > shared + 2 && path[shared] === paths[0][shared]))
    shared += 1;
  runs.forEach((run, index) => (run.name = paths[index].slice(shared).join("/")));
}

async function loadBundle(manifest) {
  const { steps, ms, kinds } = manifest.slice;
  const isBounded = [...steps, ...ms].some((bound) => bound !== null);
  const runs = [];
  for (const { run: number, outcome } of manifest.seals.flat().filter((attempt) => attempt?.run)) {
    const record = parseJson(await blocks.read(`runs/${number}/run.json`));
    const parts = new Parts(`runs/${number}/parts.jsonl`);
    runs.push(
      new Run({
        number,
        record,
        outcome,
        parts,
        is_slice: isBounded || !kinds.includes("response"),
      }),
    );
  }
  const report = { manifest, runs, hasRows: false };
  report.rowsRead = completeRows(runs).then(() => (report.hasRows = true));
  return report;
}

async function completeRows(runs) {
  let began = performance.now();
  for (const run of runs) {
    // A run that cannot be read says so when it is opened, and the others still get their rows.
    await run.completeRow().catch(() => {});
    if (performance.now() - began > 100) {
      await pause();
      began = performance.now();
    }
  }
}

function titleOf(runs) {
  if (runs.length === 1) return runs[0].name;
  const groups = new Set(runs.map((run) => run.group));
  return (groups.size === 1 && runs[0].group) || formatCount(runs.length, "run");
}

/** What kind of file this is, and what it leaves out. */
function showNotice({ manifest, bundle, audit }) {
  const code = (text) => make("code", text);
  if (!manifest) {
    const broken = audit.answers.find(
      ({ question, verdict }) => question === "files" && verdict === "fails",
    );
    return make(
      broken ? "p.problem" : "p",
      broken && [
        make("b", "Its files are damaged or changed. "),
        link("#audit", "See the audit"),
        ". ",
      ],
      bundle
        ? [
            make("b", "Made from a bundle: "),
            describeBundle(bundle),
            " ",
            code("stillframe verify"),
            " does not cover this file.",
          ]
        : [
            make("b", "Not redacted. "),
            "To share a run, use ",
            code("stillframe publish RUN --html --out DIR"),
            ".",
          ],
    );
  }
  const labels = Object.entries(manifest.hidden);
  const summary = [make("b", "Published evidence: "), describeBundle(manifest)];
  return folded([summary, " ", make("u", "How to check it")], () => [
    make(
      "p",
      "A file cannot vouch for itself. In its folder, run ",
      code("stillframe verify . --expect ROOT"),
      " with the root that the author announced. This file claims ",
      code(manifest.root),
      ".",
    ),
    make(
      "p",
      "It has no audit, which would only be the publisher’s word. For your own, run ",
      code("stillframe audit ."),
      " or ",
      code("stillframe view . --web"),
      ".",
    ),
    labels.length && [
      make(
        "p",
        "A label is the publisher’s word too, so equal labels do not prove equal values. Some are only in the traffic, which this page does not show.",
      ),
      paged(make("p.labels"), labels, ([label, count]) => make("span", `⟦${label}⟧ ×${count} `)),
    ],
  ]);
}

function describeBundle({ seals, hidden, slice }) {
  const attempts = seals.flat();
  const shown = attempts.filter((attempt) => attempt?.run).length;
  const wordFor = (attempt) =>
    attempt
      ? { true: "passed", false: "failed", null: "unjudged" }[attempt.outcome.passed]
      : "removed";
  const outcomes = [...groupBy(attempts, wordFor)]
    .map(([word, all]) => `${formatNumber(all.length)} ${word}`)
    .join(", ");
  const counts = Object.values(hidden);
  const holes = counts.length
    ? `It hides ${formatCount(counts.length, "value")}, in ${formatCount(sum(counts), "place")}`
    : "It hides no value";
  return `it shows ${formatNumber(shown)} of ${formatCount(attempts.length, "sealed attempt")} (${outcomes}). ${holes}${describeSlice(slice)}.`;
}

function describeSlice({ steps, ms, kinds }) {
  const span = ([low, high], unit) =>
    (low ?? high) !== null && `${unit} ${low ?? "from the start"} to ${high ?? "the end"}`;
  const lacking = ["snapshot", "prompt", "response", "effect", "check", "note"].filter(
    (kind) => !kinds.includes(kind),
  );
  const limits = [
    span(steps, "steps"),
    span(ms, "milliseconds"),
    lacking.length && `no ${lacking.map((kind) => `${kind}s`).join(", ")}`,
  ];
  return limits.some(Boolean) ? `. It is a slice: ${limits.filter(Boolean).join("; ")}` : "";
}
