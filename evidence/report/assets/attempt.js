// Finds the task and the answer in a bundle's records, where the run does not state them.
// An export has no need of this: Python has found them already, with more ways than these.

const MAX_TASK_LENGTH = 2000;
const TASK_LABEL =
  "(?:(?:your|the|user|ultimate|new)[ _])*(?:task|goal|objective|request|instruction)(?:[ _]description)?";
const MARKED_TASKS = [
  new RegExp(`<(${TASK_LABEL})>(?<task>[^]{1,4000}?)</\\1>`, "i"),
  new RegExp(`\\b${TASK_LABEL}(?: is)?:? *"""(?<task>[^]{1,4000}?)"""`, "i"),
  new RegExp(
    `(?:^|\\n)[ \\t#*]*${TASK_LABEL}[ *]*[:\\n][\\s*]*(?<task>[^]{1,4000}?)(?=\\n\\s*\\n|\\n#|\\n[A-Z][\\w ]{1,30}:|$)`,
    "i",
  ),
];
const FINAL_VERBS =
  "done|answer|final_answer|final_result|finish|finished|send_msg_to_user|exit|stop|task_complete|terminate";
const FINAL_VERB = new RegExp(`^(?:${FINAL_VERBS})$`, "i");
const FINAL_CALL = new RegExp(
  `\\b(?:${FINAL_VERBS})\\((?:\\w+=)?(["'])(?<answer>[^]{0,8000}?)\\1\\s*\\)`,
);
const ANSWER_KEYS = [
  "answer",
  "final_answer",
  "text",
  "content",
  "message",
  "result",
  "response",
  "value",
  "summary",
];
const ANSI_COLOUR = /\x1b\[[\d;]*m/g;

/** The text that the turns mark as the task, or else the first thing that the user wrote. */
function findTask(turns) {
  const textsOf = (role) =>
    turns.filter((turn) => member(turn, "role") === role).map((turn) => asText(turn.text));
  const fromUser = textsOf("user").filter((text) => text.trim());
  const mayBePage = !fromUser.length || fromUser[0].length > MAX_TASK_LENGTH;
  const task =
    findMarkedTask(fromUser) ??
    (mayBePage ? findMarkedTask(textsOf("system")) : null) ??
    fromUser[0];
  return task ? task.trim().slice(0, safeCut(task.trim(), MAX_TASK_LENGTH)) : hiddenLabel(turns);
}

const hiddenLabel = (turns) => turns.map((turn) => member(turn, "text")).find(isHole);

function findMarkedTask(texts) {
  for (const pattern of MARKED_TASKS) {
    for (const text of texts) {
      const match = pattern.exec(text);
      if (match) return match.groups.task;
    }
  }
  return null;
}

/** The text of an action such as `done`, or null if the response has none. */
function findFinalAction(response) {
  const text = asText(response.text);
  const calls = asList(response.tool_calls).map((call) => ({
    [asText(member(call, "name"))]: member(call, "arguments"),
  }));
  const written = FINAL_CALL.exec(text) ?? /\bANSWER[;:] *(?<answer>[^]+)/.exec(text);
  return findAnswerIn(calls) ?? findAnswerIn(parseObject(text)) ?? written?.groups.answer ?? null;
}

function findAnswerIn(value, depth = 0) {
  if (typeof value !== "object" || value === null || depth > 4) return null;
  const answerOf = (fields) =>
    isObject(fields) ? ANSWER_KEYS.map((key) => fields[key]).find(isPresent) : fields;
  const verb = value.action ?? value.action_type ?? value.tool ?? value.type;
  if (typeof verb === "string" && FINAL_VERB.test(verb)) return asText(answerOf(value)) || null;
  for (const [key, item] of Object.entries(value)) {
    const answer =
      FINAL_VERB.test(key) && typeof item !== "boolean"
        ? asText(answerOf(item))
        : findAnswerIn(item, depth + 1);
    if (answer) return answer;
  }
  return null;
}

const isProse = (response) =>
  !asList(response.tool_calls).length &&
  !/^\s*(?:[{[]|```|\w+\()|<code>|```/.test(asText(response.text));
