// Two runs side by side. It opens at the first step where they part.

const FAILURE_KINDS = [
  "cut off",
  "placeholder",
  "task echoed",
  "pseudo-code",
  "not JSON",
  "not on the page",
  "another action",
  "another element",
  "changed value",
];

const compareHref = (first, second, step) =>
  `#compare-${first.number}-${second.number}${isPresent(step) ? `-step-${step}` : ""}`;

/** Whether a retest's answer agreed. Null if it was not compared, or its score is hidden. */
function agreementOf(score) {
  const kind = member(score, "kind");
  return kind === "agreed" ? true : FAILURE_KINDS.includes(kind) ? false : null;
}

const notCompared = (why) => ({ isSame: null, why });

async function compareWithRetest(retestStep) {
  const score = await retestStep?.score();
  if (!score) return notCompared("the retest has no score for this step");
  const why = [member(score, "kind"), member(score, "detail")].filter(isPresent).map(asText);
  return { isSame: agreementOf(score), why: [...new Set(why)].join(": ") };
}

/** Compares what was done. If nothing was, it compares the responses word for word. */
async function compareSteps(one, other, isSlice) {
  if (!one || !other)
    return isSlice
      ? notCompared("a slice may have left this step out")
      : { isSame: false, why: "only one of them has this step" };
  if (one.isDamaged || other.isDamaged) return notCompared("a run is damaged here");
  const byEffects =
    !one.run.isRetest && !other.run.isRetest && (one.effects.length || other.effects.length);
  const describe = async ({ run, effects, response }) => {
    if (byEffects)
      return (await run.parts.expand(effects)).map((it) => [
        it.action,
        describeElement(it.element),
        it.value ?? "",
      ]);
    const { text, tool_calls, error } = await run.parts.expand(response ?? {});
    return [
      text ?? "",
      error ?? "",
      asList(tool_calls).map((call) => [member(call, "name"), member(call, "arguments")]),
    ];
  };
  if (!byEffects && !(one.response && other.response))
    return notCompared("there is no action or response to compare");
  const [first, second] = (await Promise.all([one, other].map(describe))).map(asText);
  // A label is the publisher's word, so it proves neither that two values are equal nor that they differ.
  if (hasHole(first) || hasHole(second)) return notCompared("a hole hides part of it");
  const what = byEffects ? "actions" : "responses";
  if (first !== second) return { isSame: false, why: `the ${what} differ` };
  const isUnnamed = (effect) =>
    (effect.element || ["click", "type"].includes(effect.action)) &&
    !member(effect, "element", "name");
  if (byEffects && one.effects.some(isUnnamed))
    return notCompared("an element that was acted on has no name");
  return {
    isSame: true,
    why: byEffects
      ? "the same actions, on elements of the same names"
      : "the same response, word for word",
  };
}

async function compareRuns(first, second) {
  const [ours, theirs] = (await Promise.all([first.steps(), second.steps()])).map(
    (steps) => new Map(steps.map((step) => [step.number, step])),
  );
  // `view --against` brings the verdicts of `diff`, which knows more ways to say the same thing.
  const given =
    report.comparison?.first === first.number &&
    report.comparison.second === second.number &&
    report.comparison.steps;
  const pairs = [];
  for (const number of [...new Set([...ours.keys(), ...theirs.keys()])].sort(
    (one, other) => one - other,
  )) {
    const steps = [ours.get(number), theirs.get(number)];
    let verdict;
    if (second.isRetestOf(first)) verdict = await compareWithRetest(steps[1]);
    else if (given)
      verdict = given[number]
        ? { isSame: given[number].is_same, why: given[number].why }
        : notCompared("it has no prompt");
    else verdict = await compareSteps(...steps, first.isSlice || second.isSlice);
    pairs.push({ number, steps, ...verdict });
  }
  return pairs;
}

const sameOrNot = (isSame) => (isSame === null ? "not compared" : isSame ? "same" : "differs");

async function compareView(first, second) {
  const pairs = await compareRuns(first, second);
  const parting = pairs.find((pair) => pair.isSame === false);
  const toFrame = (pair) => ({
    number: pair.number,
    href: compareHref(first, second, pair.number),
    tone: toneOf(pair.isSame),
    label: sameOrNot(pair.isSame),
    step: pair.steps.find(Boolean),
    show: () => showPair([first, second], pair),
  });
  const film = pairs.length ? makeFilmstrip(pairs.map(toFrame)) : null;
  const counts = [true, false, null].map(
    (isSame) => pairs.filter((pair) => pair.isSame === isSame).length,
  );
  const headline = parting
    ? `They part at step ${parting.number}`
    : counts[0]
      ? "No step that was compared differs"
      : "No step could be compared";
  await report.rowsRead;
  const side = (run) =>
    make(
      "div.column",
      make("p", link(run.href(), make("b", run.name)), " ", showVerdict(run)),
      showAttempt(run),
    );
  return {
    title: `${first.name} and ${second.name}`,
    element: [
      make(
        "div.heading",
        make("h1", headline),
        make(
          "p.dim",
          `Steps: ${counts[0]} the same, ${counts[1]} different, ${counts[2]} not compared`,
        ),
      ),
      make("div.sides", side(first), side(second)),
      film?.element,
    ],
    turnTo: (number) => film?.turnTo(number ?? parting?.number),
    keys: film?.keys,
  };
}

async function showPair(runs, { steps, isSame, why }) {
  const side = async (run, index) =>
    make(
      "div.column",
      make("p", link(run.href(steps[index]?.number), make("b", run.name))),
      steps[index] ? await showStep(steps[index]) : make("p.dim", "It has no such step."),
    );
  return [
    make("p", chip(isSame, sameOrNot(isSame)), " ", why),
    make("div.sides", await Promise.all(runs.map(side))),
  ];
}
