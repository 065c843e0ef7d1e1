// The table of runs, which can be sorted and filtered.

const VERDICT_FILTERS = new Map([
  ["All", () => true],
  ["Passed", (run) => run.outcome.passed === true],
  ["Failed", (run) => run.outcome.passed === false],
  ["Unjudged", (run) => run.outcome.passed === null],
  ["With a finding", (run) => run.findings.length > 0],
]);

const clamped = (value) => make("div.clamped", oneLine(value, 300));
const totalTokens = ({ input_tokens, output_tokens }) =>
  asNumber(input_tokens ?? output_tokens) === null
    ? null
    : sum([input_tokens, output_tokens].map((it) => asNumber(it) ?? 0));

/** `value` is what a column is sorted by. A column in which no run has one is left out. */
const COLUMNS = [
  {
    name: "Run",
    value: (run) => run.name,
    show: (run) =>
      makeWith("a.clamped", { href: run.href(), title: plainText(run.row.run) }, run.name),
  },
  { name: "Task", value: ({ row }) => row.task, show: ({ row }) => clamped(row.task) },
  { name: "Answer", value: ({ row }) => row.answer, show: ({ row }) => clamped(row.answer) },
  {
    name: "Verdict",
    value: (run) => `${[false, null, true].indexOf(run.outcome.passed)} ${run.row.verdict_by}`,
    show: showVerdict,
  },
  {
    name: "Steps",
    value: ({ row }) => row.steps || null,
    show: ({ row }) => row.steps && formatNumber(row.steps),
  },
  { name: "Time", value: ({ row }) => row.seconds, show: ({ row }) => formatDuration(row.seconds) },
  {
    name: "Tokens",
    value: ({ row }) => totalTokens(row) ?? row.input_tokens,
    show: ({ row }) => formatTokens(row),
  },
  { name: "Findings", value: (run) => run.findings.length || null, show: showFindingLinks },
];

function showFindingLinks(run) {
  const first = [...groupBy(run.findings, (finding) => finding.step).values()].map(
    ([finding]) => finding,
  );
  const toLink = ({ step, message }) =>
    makeWith(
      "a.finding",
      { href: run.href(step), title: plainText(message) },
      step ? `step ${step}` : "the run",
    );
  return [
    first.slice(0, 3).map(toLink),
    first.length > 3 && make("span.dim", `and ${first.length - 3} more`),
  ];
}

/** It outlives the table, so that the way back from a run finds the table as it was left. */
const tableState = { words: "", verdict: "All", column: null, direction: 1 };
const collator = new Intl.Collator("en", { numeric: true });

function chooseRuns(runs) {
  const { words, verdict, column, direction } = tableState;
  const wanted = words.toLowerCase().split(/\s+/).filter(Boolean);
  const matches = ({ name, row }) => {
    const text = [
      name,
      row.task_id,
      row.task,
      row.answer,
      row.model,
      whoseWord(row.verdict_by),
      row.unjudged_as,
    ]
      .map(asText)
      .join("\n")
      .toLowerCase();
    return wanted.every((word) => text.includes(word));
  };
  const chosen = runs
    .filter(VERDICT_FILTERS.get(verdict))
    .filter((run) => !wanted.length || matches(run));
  if (!column) return chosen;
  return chosen.sort((first, second) => {
    const [one, other] = [first, second].map(column.value);
    if (!isPresent(one) || !isPresent(other)) return isPresent(other) - isPresent(one);
    return (
      direction *
      (typeof one === "number" && typeof other === "number"
        ? one - other
        : collator.compare(asText(one), asText(other)))
    );
  });
}

function showTable(runs) {
  const columns = COLUMNS.filter((column) => runs.some((run) => isPresent(column.value(run))));
  const [head, body, buttons, tally] = [
    make("tr"),
    make("tbody"),
    make("div.choices"),
    make("span.dim"),
  ];
  const change = (changes) => {
    Object.assign(tableState, changes);
    const chosen = chooseRuns(runs);
    for (const button of buttons.children)
      button.setAttribute("aria-pressed", button.value === tableState.verdict);
    for (const [index, cell] of [...head.children].entries()) {
      cell.setAttribute(
        "aria-sort",
        columns[index] !== tableState.column
          ? "none"
          : tableState.direction > 0
            ? "ascending"
            : "descending",
      );
    }
    fill(
      tally,
      chosen.length < runs.length &&
        `${formatNumber(chosen.length)} of ${formatCount(runs.length, "run")}`,
    );
    paged(body, chosen, showRow, 100, 40);
  };
  const cellName = (tag, column) => `${tag}.${column.name.toLowerCase()}`;
  const showRow = (run) => {
    const open = (event) =>
      !event.target.closest("a") && getSelection().isCollapsed && location.assign(run.href());
    return makeWith(
      "tr",
      { onclick: open },
      columns.map((column) =>
        make(cellName("td", column), isPresent(column.value(run)) && column.show(run)),
      ),
    );
  };
  const sortBy = (column) =>
    change({ column, direction: tableState.column === column ? -tableState.direction : 1 });
  fill(
    head,
    columns.map((column) =>
      make(
        cellName("th", column),
        makeWith("button", { onclick: () => sortBy(column) }, column.name),
      ),
    ),
  );
  const counts = [...VERDICT_FILTERS]
    .map(([verdict, holds]) => [verdict, runs.filter(holds).length])
    .filter(([, count]) => count);
  fill(
    buttons,
    counts.map(([verdict, count]) =>
      makeWith(
        "button",
        { value: verdict, onclick: () => change({ verdict }) },
        `${verdict} ${formatNumber(count)}`,
      ),
    ),
  );
  const filter = {
    type: "search",
    placeholder: "Filter the table",
    "aria-label": "Filter the table",
    value: tableState.words,
  };
  const input = makeWith("input", { ...filter, oninput: () => change({ words: input.value }) });
  change({});
  return [
    make("div.filters", input, buttons, tally),
    make("table.runs", make("thead", head), body),
  ];
}

function moveRowFocus(offset) {
  const links = [...document.querySelectorAll("td.run a")];
  links[Math.max(links.indexOf(document.activeElement) + offset, 0)]?.focus();
}
