// Searches every step of every run. A text that later prompts repeat is found where it first came.

const MAX_RESULTS = 200;
const UNSEARCHED_FIELDS = ["kind", "tap", "image", "images", "dialect", "how"];

const searchHref = (words) => `#search=${encodeURIComponent(words.toWellFormed())}`;

function searchView(words) {
  const [status, list] = [make("p.dim", "Searching…"), make("ol.results")];
  const pattern = sought;
  (async () => {
    let began = performance.now();
    await report.rowsRead;
    for await (const result of searchRuns(pattern)) {
      if (sought !== pattern) return;
      if (result) list.append(showResult(result, pattern));
      if (list.children.length >= MAX_RESULTS)
        return fill(
          status,
          `These are the first ${MAX_RESULTS} places. More words would narrow them.`,
        );
      if (performance.now() - began > 30) {
        await pause();
        began = performance.now();
      }
    }
    fill(
      status,
      list.children.length
        ? `Found in ${formatCount(list.children.length, "place")}.`
        : "It is in no task, answer, step or output.",
    );
  })().catch((error) => fill(status, showError(error)));
  return {
    title: `Search for ${words}`,
    element: [make("div.heading", make("h1", "Search"), status), list],
  };
}

/** Yields each result, and null after each step, so that the caller can pause or stop. */
async function* searchRuns(pattern) {
  for (const run of report.runs) {
    const seen = new Set();
    const findIn = async (value, skipsRepeats) => {
      if (typeof value === "object" && value !== null) {
        let first = null;
        for (const [key, item] of Object.entries(value)) {
          const found = UNSEARCHED_FIELDS.includes(key) ? null : await findIn(item, skipsRepeats);
          first ??= found;
        }
        return first;
      }
      if (typeof value !== "string" || (skipsRepeats && seen.has(value))) return null;
      if (skipsRepeats) seen.add(value);
      if (Parts.isReference(value)) return findIn(await run.parts.resolve(value), skipsRepeats);
      return pattern.test(value) ? value : null;
    };
    for (const kind of ["task", "answer"]) {
      if (pattern.test(asText(run.row[kind]))) yield { run, kind, text: asText(run.row[kind]) };
    }
    const found = new Set();
    for (const event of await run.events()) {
      const place = asText([event.step, event.kind]);
      const text = !found.has(place) && (await findIn(event, event.kind === "prompt"));
      if (text) found.add(place);
      yield text ? { run, step: asNumber(event.step), kind: event.kind, text } : null;
    }
    const text = await findIn(
      (await run.entries())
        .filter((it) => it.stream || it.topic === "record")
        .map((it) => it.text ?? it.json),
    );
    if (text) yield { run, kind: "output or record", text };
  }
}

function showResult({ run, step, kind, text }, pattern) {
  const start = safeCut(text, Math.max(text.search(pattern) - 60, 0));
  const place = [report.runs.length > 1 || !step ? run.name : "", step && `step ${step}`]
    .filter(Boolean)
    .join(", ");
  return make(
    "li",
    link(run.href(step), place),
    " ",
    make("span.dim", kind),
    make("p", start && "…", oneLine(text.slice(start), 240)),
  );
}
