// Reading records. In a bundle a hole can stand for any value, so no type is certain.

const WHOLE_HOLE = /^⟦[A-Z]+[0-9.]+⟧$/;
const ANY_HOLE = /⟦[A-Z]+[0-9.]+⟧/;

const isHole = (value) => typeof value === "string" && WHOLE_HOLE.test(value);
const isObject = (value) => typeof value === "object" && value !== null && !Array.isArray(value);
const isPresent = (value) => value !== undefined && value !== null && value !== "";
const asNumber = (value) => (Number.isFinite(value) ? value : null);
const asText = (value) =>
  typeof value === "string" ? value : isPresent(value) ? JSON.stringify(value) : "";
const hasHole = (value) => ANY_HOLE.test(asText(value));
const sum = (numbers) => numbers.reduce((total, number) => total + number, 0);

/** A hidden list is a list of one item, which is the hole. */
const asList = (value) => (Array.isArray(value) ? value : isPresent(value) ? [value] : []);

/** A member of nested objects. Where one of them is hidden, so is the member. */
function member(value, ...keys) {
  for (const key of keys) {
    if (isHole(value)) return value;
    value = isObject(value) && Object.hasOwn(value, key) ? value[key] : undefined;
  }
  return value;
}

function groupBy(items, keyOf) {
  const groups = new Map();
  for (const item of items) {
    const key = keyOf(item);
    if (!groups.has(key)) groups.set(key, []);
    groups.get(key).push(item);
  }
  return groups;
}

/** The object that a text holds as JSON, perhaps in a code fence, or else null. */
function parseObject(text) {
  try {
    const value = parseJson(
      asText(text)
        .trim()
        .replace(/^```\w*\s*|```$/g, ""),
    );
    return isObject(value) ? value : null;
  } catch {
    return null;
  }
}

const STRING_OR_ODD_NUMBER =
  /"[^"\\]*(?:\\.[^"\\]*)*"|NaN|-?Infinity|(?<![\d.])-?\d{16,}(?![\d.eE])/g;

/** JSON as Python writes it. NaN, and integers that JavaScript would round, become strings. */
function parseJson(text) {
  if (text[0] !== '"' && /NaN|Infinity|[^\d.]\d{16}/.test(text)) {
    text = text.replace(STRING_OR_ODD_NUMBER, (token) => (token[0] === '"' ? token : `"${token}"`));
  }
  return JSON.parse(text);
}

const formatNumber = (number) => number.toLocaleString("en-US", { maximumFractionDigits: 1 });
const formatCount = (number, noun) => `${formatNumber(number)} ${noun}${number === 1 ? "" : "s"}`;
const formatPercent = (share) => `${Math.round(share * 100)}%`;

function formatDuration(seconds) {
  if (asNumber(seconds) === null) return isHole(seconds) ? seconds : "";
  if (seconds < 120) return `${seconds.toFixed(seconds < 10 ? 2 : 1)} s`;
  const whole = Math.round(seconds);
  return `${formatNumber(Math.floor(whole / 60))} min ${whole % 60} s`;
}

/** A value with less punctuation than JSON has: `click (index: 4)`, and a line for each item of a list. */
function formatValue(value, depth = 0) {
  if (typeof value !== "object" || value === null)
    return depth ? JSON.stringify(value) : asText(value);
  if (Array.isArray(value)) {
    const isFlat = !value.length || depth || !value.every(isObject);
    return isFlat ? JSON.stringify(value) : value.map((item) => formatValue(item)).join("\n");
  }
  const members = Object.entries(value).map(
    ([key, item]) => `${key}${isObject(item) ? "" : ":"} ${formatValue(item, depth + 1)}`,
  );
  return depth || !members.length ? `(${members.join(", ")})` : members.join(", ");
}

/** As in "1,200 in, 80 out". */
function formatTokens({ input_tokens, output_tokens }) {
  const counts = [
    [input_tokens, "in"],
    [output_tokens, "out"],
  ].filter(([count]) => isPresent(count));
  return counts
    .map(
      ([count, way]) => `${asNumber(count) === null ? asText(count) : formatNumber(count)} ${way}`,
    )
    .join(", ");
}

/** The start of a text on one line. It is never cut inside a hole. */
function oneLine(value, width) {
  const text = asText(value);
  const line = text
    .slice(0, 20 * width)
    .replace(/\s+/g, " ")
    .trim();
  return line.length > width ? `${line.slice(0, safeCut(line, width))}…` : line;
}

/** The first place from `at` on that is not inside a hole or a surrogate pair. */
function safeCut(text, at) {
  const start = Math.max(at - 40, 0);
  const open = start + text.slice(start, at).lastIndexOf("⟦");
  const close = open < start ? -1 : text.slice(open, open + 42).indexOf("⟧");
  if (close >= 0 && open + close >= at) return open + close + 1;
  return /[\udc00-\udfff]/.test(text[at] ?? "") ? at + 1 : at;
}
