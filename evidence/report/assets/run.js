// A run and its steps, read from the blocks when they are first needed.

const BY_INDEPENDENCE = ["person", "script", "judge", "output", "unknown", "harness", "agent"];
const WHOSE_WORD = new Map([
  ["agent", "the agent’s own word"],
  ["output", "sought in its output"],
  ["harness", "the harness’s word"],
  ["judge", "by a model judge"],
  ["person", "by a person"],
  ["script", "by a script"],
  ["unknown", "the log does not say whose"],
  ["exit code", "by its exit code"],
]);
const EVENT_KIND = /^\{"kind":"(\w+)"/;

const whoseWord = (by) => WHOSE_WORD.get(by) ?? by;

class Run {
  #steps;
  #entries;
  findings = [];

  /** `record` is as in a bundle's run.json, and `outcome` as in its bundle.json. */
  constructor({ number, record, outcome, parts, row, group, uncaptured = [], is_slice = false }) {
    Object.assign(this, { number, record, outcome, parts, uncaptured, isSlice: is_slice });
    const header = (key) => member(record, "header", key);
    const inSeries =
      header("series") && `${asText(header("series"))}/${asText(header("position"))}`;
    this.id = header("id");
    this.parent = header("parent");
    this.isRetest = header("origin") === "retest";
    this.group = group ?? asText(header("series"));
    this.label = asText(header("name") || inSeries || this.id);
    this.row = row ?? this.#rowOfOutcome(this.label);
    this.name = this.row.run || `run ${number}`;
  }

  #rowOfOutcome(name) {
    const { passed, ending, steps, checks } = this.outcome;
    const checker = BY_INDEPENDENCE.find((by) => checks.some((check) => check.by === by));
    return {
      run: name,
      verdict_by: passed === null ? null : (checker ?? "exit code"),
      unjudged_as: passed === null && ending !== "exited" ? ending : null,
      steps,
      seconds: member(this.record, "seconds"),
      model: member(this.record, "model"),
    };
  }

  href(step) {
    return isPresent(step) ? `#run-${this.number}-step-${step}` : `#run-${this.number}`;
  }

  isRetestOf(other) {
    return (
      this.isRetest && isPresent(this.parent) && !hasHole(this.parent) && this.parent === other.id
    );
  }

  /** The events of some kinds, or all, with their references. Other lines are not even parsed. */
  async events(...kinds) {
    const isWanted = (kind) => !kinds.length || kinds.includes(kind);
    const lines = await blocks.readLines(`runs/${this.number}/events.jsonl`);
    const candidates = lines.filter((line) => isWanted(EVENT_KIND.exec(line)?.[1] ?? kinds[0]));
    return candidates.map(parseJson).filter((event) => isWanted(event.kind));
  }

  steps() {
    return (this.#steps ??= this.events().then((events) => {
      const groups = [...groupBy(events, (event) => asNumber(event.step) ?? 0)].sort(
        ([one], [other]) => one - other,
      );
      let lastAsked = null;
      return groups.map(([number, members]) => {
        const step = new Step(this, number, members, lastAsked);
        if (step.ofKind("prompt").length) lastAsked = step;
        return step;
      });
    }));
  }

  entries() {
    return (this.#entries ??= blocks
      .readLines(`runs/${this.number}/entries.jsonl`)
      .then((lines) => lines.map(parseJson)));
  }

  async facts(topic) {
    const entries = (await this.entries()).filter((entry) => entry.topic === topic);
    return this.parts.expand(entries.map((entry) => entry.json ?? entry.text));
  }

  /** What the agent printed on a stream. */
  async output(stream) {
    const entries = (await this.entries()).filter((entry) => entry.stream === stream);
    const pieces = await this.parts.expand(
      entries.map((entry) => entry.text ?? entry.json ?? entry.bytes),
    );
    return pieces
      .map((piece) => (typeof piece === "object" ? `${asText(piece)}\n` : asText(piece)))
      .join("")
      .replace(ANSI_COLOUR, "");
  }

  /** Add what only the events tell to the row of a bundle's run. */
  async completeRow() {
    const [stated] = await this.facts("attempt");
    const responses = await this.events("response");
    const row = this.row;
    for (const name of ["input_tokens", "output_tokens"]) {
      const counts = responses.map((response) => response[name]).filter(isPresent);
      // A sum with a hidden term is hidden, and the sum of a slice is not that of its run.
      if (counts.length && !this.isSlice)
        row[name] = counts.find((it) => asNumber(it) === null) ?? sum(counts);
    }
    row.unjudged_as =
      this.outcome.passed === null ? (member(stated, "unjudged_as") ?? row.unjudged_as) : null;
    row.task = member(stated, "task") ?? (await this.#findTask());
    row.task_id = member(stated, "task_id") ?? row.task;
    row.answer =
      member(stated, "answer") ?? (await this.#findAnswer(responses.filter((it) => !it.error)));
    row.found = {
      task: !isPresent(member(stated, "task")),
      answer: !isPresent(member(stated, "answer")),
    };
  }

  async #findTask() {
    const lines = await blocks.readLines(`runs/${this.number}/events.jsonl`);
    const first = lines.find((line) => EVENT_KIND.exec(line)?.[1] === "prompt");
    return first && findTask(asList(await this.parts.expand(parseJson(first).messages)));
  }

  async #findAnswer(responses) {
    // After its answer, an agent may ask a model once more, to judge it.
    const latest = (await this.parts.expand(responses.slice(-2))).reverse();
    const answer = latest.map(findFinalAction).find(isPresent);
    if (answer || this.isSlice) return answer;
    if (latest[0]?.text && isProse(latest[0])) return asText(latest[0].text);
    return (await this.output("stdout")).trim().split("\n").at(-1) || null;
  }
}

/** One decision: the snapshots before it, a prompt, its response, and the effects after it. */
class Step {
  constructor(run, number, events, lastAsked) {
    Object.assign(this, {
      run,
      number,
      events,
      lastPrompt: lastAsked?.ofKind("prompt").at(-1),
      lastResponse: lastAsked?.response,
    });
    const effects = this.ofKind("effect");
    const response = events.findIndex((event) => event.kind === "response");
    // Effects before the response are the agent starting up, and not what the model chose.
    this.effectsBefore =
      response < 0 ? [] : events.slice(0, response).filter((event) => event.kind === "effect");
    this.effects = effects.slice(this.effectsBefore.length);
    this.response = this.ofKind("response").at(-1);
    const decision = events.indexOf(this.response ?? effects[0]);
    const earlier = decision < 0 ? events : events.slice(0, decision);
    this.snapshotsBefore = earlier.filter((event) => event.kind === "snapshot");
    this.snapshotsAfter = this.ofKind("snapshot").slice(this.snapshotsBefore.length);
    this.isDamaged = this.ofKind("note").some((note) => note.by === "damage");
    this.hasFailure =
      this.isDamaged ||
      events.some((event) => event.error || (event.kind === "check" && event.ok === false));
  }

  ofKind(kind) {
    return this.events.filter((event) => event.kind === kind);
  }

  get findings() {
    return this.run.findings.filter((finding) => finding.step === this.number);
  }

  /** In a retest, how this step's answer compares with the recorded one. */
  async score() {
    const notes = await this.run.parts.expand(this.ofKind("note"));
    return notes.map((note) => member(note, "data", "retest")).find(isPresent);
  }

  /** A few words on what happened. */
  async describe() {
    const [first, ...others] = this.effects;
    if (first) {
      const effect = await this.run.parts.expand(first);
      const words = [effect.action, describeElement(effect.element), effect.value].map((it) =>
        oneLine(it, 60),
      );
      return words.filter(Boolean).join(" ") + (others.length ? `, and ${others.length} more` : "");
    }
    const event = await this.run.parts.expand(
      this.response ?? this.events.findLast((it) => it.kind !== "prompt") ?? {},
    );
    if (event.kind !== "response")
      return asText(event.name || event.title || event.url || event.text);
    const calls = asList(event.tool_calls).map((call) =>
      `${asText(member(call, "name"))} ${formatValue(member(call, "arguments"))}`.replace(
        / \(\)$/,
        "",
      ),
    );
    const fields = parseObject(event.text);
    return asText(
      event.error ||
        findFinalAction(event) ||
        calls.join(", ") ||
        formatValue(fields?.action ?? fields ?? event.text),
    );
  }
}

function describeElement(element) {
  if (!isObject(element)) return asText(element);
  const [role, name, id] = [element.role, element.name, element.id].map(asText);
  return name ? `${role} “${name}”`.trim() : role || id;
}

function showVerdict(run) {
  const { passed, ending, exit_code } = run.outcome;
  const word =
    passed === null ? (run.isRetest ? "retest" : "unjudged") : passed ? "passed" : "failed";
  const why =
    passed === null
      ? run.row.unjudged_as !== "no verdict" && run.row.unjudged_as
      : whoseWord(run.row.verdict_by);
  const how = passed !== null && (ending !== "exited" ? ending : exit_code && `exit ${exit_code}`);
  return [
    chip(passed, word),
    " ",
    dotted("span.dim", why, how, run.uncaptured.length && "partly captured"),
  ];
}
