// One step: its picture first, then what was done and why, the prompt, and the page.

const MAX_HIDDEN_FIELDS = 20;

async function showStep(step) {
  const { run } = step;
  const [prompt] = step.ofKind("prompt");
  const [{ figure, isVisible }, before, after, promptCard, decision, hidden] = await Promise.all([
    showPictures(step),
    chooseSnapshot(run, step.snapshotsBefore),
    chooseSnapshot(run, step.snapshotsAfter),
    prompt && showPrompt(step, prompt),
    showDecision(step),
    findHiddenFields(step),
  ]);
  const page = [
    showPage("Page", before),
    after.text !== before.text && showPage("The page afterwards", after, showAddress(after)),
  ];
  const column = (...cards) => cards.flat().some(Boolean) && make("div.column", cards);
  const findings = step.findings.map((finding) =>
    make("p.problem", make("b", "Finding: "), finding.message),
  );
  const columns = make(
    "div.columns",
    isVisible
      ? [column(figure, page), column(decision, promptCard)]
      : [column(decision, promptCard), column(page)],
  );
  return make(
    "article.step",
    findings,
    showAddress(before),
    !isVisible && figure,
    showHiddenFields(hidden, [columns, figure]),
    columns,
    folded(`All ${formatCount(step.events.length, "event")} of this step, as JSON`, () =>
      paged(make("div"), step.events, (event) => showRawEvent(run, event)),
    ),
  );
}

async function showDecision(step) {
  const expand = (events) => step.run.parts.expand(events);
  const [effects, before, responses, checks, notes, snapshots] = await Promise.all(
    [
      step.effects,
      step.effectsBefore,
      ...["response", "check", "note"].map((kind) => step.ofKind(kind)),
      step.ofKind("snapshot").filter((it) => it.error),
    ].map(expand),
  );
  const list = (name, items, build) => items.length && paged(make(name), items, build);
  return [
    card(
      "Did",
      list(effects.length > 1 ? "ol.effects.numbered" : "ol.effects", effects, showEffect),
    ),
    card("The model’s response", responses.map(showResponse)),
    card("Before it asked", list("ol.effects", before, showEffect)),
    card(
      "Checks",
      list("div", checks, (check) => showCheck(check.name, check)),
    ),
    card(
      "Notes",
      list("div", notes, showNote),
      list("div", snapshots, (snapshot) => showEventError(snapshot, "A look at the page failed")),
    ),
  ];
}

const showEventError = (event, label = "Error") =>
  event.error && make("div.problem", make("b", `${label}: `), textBlock(event.error, "span.text"));

function showEffect(effect) {
  const value = asText(effect.value);
  const isShort = value.length <= 200 && !value.includes("\n");
  const shownValue = value && (isShort ? make("code", value) : textBlock(value));
  return make(
    "li",
    make("b", effect.action),
    " ",
    describeElement(effect.element),
    " ",
    shownValue,
    showEventError(effect),
  );
}

function showResponse(response) {
  const fields = parseObject(response.text);
  const reasoning = asText(response.reasoning);
  const tokens = formatTokens(response);
  const content = [
    reasoning &&
      folded(
        "Reasoning",
        () => textBlock(reasoning, "div.text"),
        reasoning.length < 600 || holdsSought(reasoning),
      ),
    (fields && fieldList(Object.entries(fields))) || textBlock(response.text, "div.text"),
    asList(response.tool_calls).map(showToolCall),
    showEventError(response),
  ].flat();
  return make(
    "div.response",
    content.some(Boolean) ? content : make("p.dim", "It was empty."),
    dotted(
      "p.dim",
      response.model,
      tokens && `tokens: ${tokens}`,
      response.seconds && formatDuration(response.seconds),
    ),
  );
}

const showCheck = (name, { ok, by }) =>
  make(
    "p",
    chip(ok, ok === true ? "holds" : ok === false ? "fails" : ok),
    " ",
    name,
    " ",
    make("span.dim", whoseWord(by)),
  );

function showNote(note) {
  const data = (label) =>
    isPresent(note.data) &&
    folded(label, () => textBlock(formatJson(note.data)), holdsSought(note.data));
  if (note.by === "damage")
    return make("div.problem", make("b", "Damaged: "), note.text, data("Data"));
  const isShort = note.text && asText(note.text).length <= 200;
  return make(
    "div.note",
    (isShort && data(note.text)) || [textBlock(note.text, "div.text"), data("Data")],
  );
}

const formatJson = (value) => (typeof value === "string" ? value : JSON.stringify(value, null, 2));

function showRawEvent(run, event) {
  const label = [event.kind, event.how, isPresent(event.time) && `at ${formatDuration(event.time)}`]
    .filter(Boolean)
    .map(asText)
    .join(", ");
  // A picture's base64 is no use to a reader, but a hole in its place is.
  const withoutPictures = (key, value) => {
    const isPicture =
      typeof value === "string" &&
      (Parts.isReference(value) || (PICTURE_URL.test(value) && !hasHole(value)));
    return isPicture ? "(a picture)" : value;
  };
  return folded(label, async () =>
    textBlock(JSON.stringify(await run.parts.expand(event), withoutPictures, 2)),
  );
}

/** The path of each field that a hole covers whole, by the hole. */
async function findHiddenFields(step) {
  const found = new Map();
  const visit = (value, path) => {
    if (isHole(value)) found.set(value, found.get(value) ?? path);
    else if (Array.isArray(value)) value.forEach((item) => visit(item, path));
    else if (isObject(value))
      Object.entries(value).forEach(([key, item]) =>
        visit(item, key === "hidden_fields" ? path : `${path}.${key}`),
      );
  };
  for (const event of step.events) {
    visit(
      event.kind === "prompt" ? { ...event, messages: await turnsOf(step.run, event) } : event,
      asText(event.kind),
    );
  }
  return found;
}

/** Names those that are not in plain sight, so that none passes for a field that was empty. */
function showHiddenFields(pathsByHole, shown) {
  const inSight = new Set(
    shown
      .flatMap((part) => [...(part?.querySelectorAll(".hole") ?? [])])
      .map((hole) => `⟦${hole.textContent}⟧`),
  );
  const fields = [...pathsByHole]
    .filter(([hole]) => !inSight.has(hole))
    .map(([hole, path]) => make("span", `${path} ${hole} `));
  const more = fields.splice(MAX_HIDDEN_FIELDS);
  return (
    fields.length &&
    make(
      "div.dim.labels",
      "Hidden fields: ",
      fields,
      more.length && folded(`${more.length} more`, () => more),
    )
  );
}
