// A prompt, without what it repeats from the one before.

const MIN_FOLDED_LINES = 4;
const MAX_OPEN_SYSTEM_LENGTH = 400;
const MAX_OPEN_TURNS = 6;

async function turnsOf(run, prompt) {
  return Promise.all(
    asList(await run.parts.resolve(prompt?.messages)).map((turn) => run.parts.resolve(turn)),
  );
}

/** A prompt's turns that are `fresh` or `repeated`, and those of the last prompt that were `dropped`. */
async function splitPrompt(step, prompt) {
  const [turns, lastTurns] = await Promise.all(
    [prompt, step.lastPrompt].map((it) => turnsOf(step.run, it)),
  );
  // Equal long texts have equal references, so they need not be read to be compared.
  const keyOf = (turn) =>
    JSON.stringify(
      isObject(turn)
        ? [turn.role, turn.text || "", turn.reasoning || "", asList(turn.tool_calls)]
        : turn,
    );
  const echo = step.lastResponse ? [{ ...step.lastResponse, role: "assistant" }] : [];
  const unmatched = groupBy([...lastTurns, ...echo], keyOf);
  const imagesOf = (turn) => asList(member(turn, "images")).map(asText);
  const [fresh, repeated] = [[], []];
  for (const turn of turns) {
    const isHidden = isHole(member(turn, "text"));
    const candidates = unmatched.get(keyOf(turn)) ?? [];
    // An agent drops the pictures of its earlier messages, which are no news for that.
    const index = candidates.findIndex((last) =>
      imagesOf(turn).every((image) => imagesOf(last).includes(image)),
    );
    if (index >= 0) candidates.splice(index, 1);
    (index >= 0 && !isHidden ? repeated : fresh).push(turn);
  }
  return {
    fresh,
    repeated,
    dropped: [...unmatched.values()].flat().filter((turn) => !echo.includes(turn)),
  };
}

async function showPrompt(step, prompt) {
  const { run } = step;
  const split = await splitPrompt(step, prompt);
  const showAll = async (turns) =>
    paged(make("div"), await run.parts.expand(turns), (turn) => showTurn(run, turn), 20);
  const [fresh, dropped] = await run.parts.expand([split.fresh, split.dropped]);
  const earlier = fresh.splice(0, sought ? 0 : fresh.length - MAX_OPEN_TURNS);
  const knownLines = (turn) => {
    const alike = dropped.filter((it) => member(it, "role") === member(turn, "role"));
    return new Set(alike.flatMap((it) => asText(member(it, "text")).split("\n")));
  };
  return card(
    step.lastPrompt ? "New in the prompt" : "Prompt",
    split.repeated.length &&
      folded(`${formatCount(split.repeated.length, "message")} from earlier steps`, () =>
        showAll(split.repeated),
      ),
    earlier.length &&
      folded(formatCount(earlier.length, "earlier message"), () => showAll(earlier)),
    fresh.map((turn) => showTurn(run, turn, knownLines(turn))),
    await showTools(step, prompt),
  );
}

function showTurn(run, turn, knownLines = new Set()) {
  if (!isObject(turn)) return make("div.turn", make("p", turn));
  const text = asText(turn.text);
  const images = asList(turn.images);
  const body = () => [
    turn.reasoning &&
      folded("Reasoning", () => textBlock(turn.reasoning), holdsSought(turn.reasoning)),
    knownLines.size ? showNewLines(text, knownLines) : textBlock(text),
    asList(turn.tool_calls).map(showToolCall),
    images.length &&
      make(
        "div.thumbnails",
        images.map((image) => thumbnail(run, image)),
      ),
  ];
  if (turn.role === "system" && text.length > MAX_OPEN_SYSTEM_LENGTH) {
    return make(
      "div.turn",
      folded(`System prompt, ${formatCount(text.length, "character")}`, body, holdsSought(text)),
    );
  }
  return make("div.turn", make("p.role", turn.role), body());
}

/** Many agents write one message anew at each step. Its lines that were there before are folded. */
function showNewLines(text, knownLines) {
  const stretches = [];
  for (const line of text.split("\n")) {
    const isKnown = knownLines.has(line);
    if (stretches.at(-1)?.isKnown !== isKnown) stretches.push({ isKnown, lines: [] });
    stretches.at(-1).lines.push(line);
  }
  const pieces = [];
  let open = [];
  const flush = () => pieces.push(textBlock(open.join("\n"), "div"));
  for (const { isKnown, lines } of stretches) {
    const joined = lines.join("\n");
    if (!isKnown || lines.length < MIN_FOLDED_LINES || holdsSought(joined)) {
      open.push(joined);
      continue;
    }
    flush();
    open = [];
    pieces.push(
      folded(`${formatCount(lines.length, "line")} that the last prompt had too`, () =>
        textBlock(joined, "div"),
      ),
    );
  }
  flush();
  return pieces.some(Boolean) && make("div.lines", pieces);
}

async function showTools({ run, lastPrompt }, prompt) {
  const toolsOf = async (it) => asList(await run.parts.expand(it?.tools));
  const tools = await toolsOf(prompt);
  if (tools.some(isHole) && tools.length === 1) return make("p.dim", "Tools: ", tools[0]);
  if (!tools.length || asText(tools) === asText(await toolsOf(lastPrompt))) return null;
  const describe = (tool) => [
    member(tool, "name"),
    member(tool, "description") || "no description",
  ];
  return folded(
    formatCount(tools.length, "tool"),
    () => fieldList(tools.map(describe)),
    holdsSought(tools),
  );
}

function showToolCall(call) {
  if (!isObject(call)) return make("p", call);
  const fields = isObject(call.arguments)
    ? fieldList(Object.entries(call.arguments))
    : textBlock(call.arguments);
  return make("div.call", make("b", call.name), fields);
}
