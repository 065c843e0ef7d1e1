// Building the page. Recorded text only ever becomes text nodes, by way of `showText`.

const TEXT_CHUNK = 20_000;
// A hole, an escaped bracket, or a character that is invisible or that reorders its neighbours.
const SPECIAL =
  /⟦([A-Z]+[0-9.]+)⟧|⟦⟧|[\0-\x08\x0b-\x1f\x7f-\x9f\u061c\u200b\u200e\u200f\u2028-\u202e\u2060-\u2069\ufeff\ud800-\udfff\u{e0000}-\u{e007f}]/gu;

/** What the last search sought. It is marked wherever it is shown. */
let sought = null;

/** An element such as "p.dim". Any child that is not a node is shown as text. */
const make = (name, ...children) => makeWith(name, {}, children);

/** Attributes have a function of their own, so that no recorded object is ever taken for them. */
function makeWith(name, attributes, ...children) {
  const [tag, ...classes] = name.split(".");
  const element = document.createElement(tag);
  element.classList.add(...classes.filter(Boolean));
  for (const [key, value] of Object.entries(attributes)) {
    if (key.startsWith("on")) element.addEventListener(key.slice(2), value);
    else if (key === "style") Object.assign(element.style, value);
    else if (value !== false && value !== undefined) element.setAttribute(key, value);
  }
  return fill(element, children);
}

/** Replace an element's children. Empty ones are left out, and texts go through `showText`. */
function fill(element, ...children) {
  const fragment = new DocumentFragment();
  for (const child of children.flat(Infinity).filter(Boolean)) {
    fragment.append(child instanceof Node ? child : showText(child));
  }
  element.replaceChildren(fragment);
  return element;
}

function showText(value) {
  const text = asText(value).replaceAll("\r\n", "\n");
  const fragment = new DocumentFragment();
  let end = 0;
  for (const match of text.matchAll(SPECIAL)) {
    appendMarked(fragment, text.slice(end, match.index));
    end = match.index + match[0].length;
    if (match[1])
      fragment.append(makeWith("span.hole", { title: "Hidden by the publisher" }, match[1]));
    else fragment.append(match[0] === "⟦⟧" ? "⟦" : make("span.control", spellOut(match[0])));
  }
  appendMarked(fragment, text.slice(end));
  return fragment;
}

function appendMarked(fragment, text) {
  for (const [index, piece] of (sought ? text.split(sought) : [text]).entries()) {
    const node = index % 2 ? document.createElement("mark") : new Text();
    node.textContent = piece;
    if (piece) fragment.append(node);
  }
}

const holdsSought = (value) => Boolean(sought?.test(asText(value)));

function spellOut(character) {
  const code = character.codePointAt(0);
  const [prefix, digits] = code < 0x100 ? ["x", 2] : code < 0x10000 ? ["u", 4] : ["U", 8];
  return `\\${prefix}${code.toString(16).padStart(digits, "0")}`;
}

/** For where no element can be, such as a title. */
const plainText = (value) => showText(oneLine(value, 200)).textContent;

/** A text with its line breaks. Of a long one, the rest is shown on demand. */
function textBlock(value, name = "pre") {
  const text = asText(value);
  if (!text.trim()) return null;
  const found = sought ? text.search(sought) : -1;
  const cut = safeCut(text, Math.max(found, 0) + TEXT_CHUNK);
  if (text.length <= cut) return make(name, text);
  const label = `Show the other ${formatCount(text.length - cut, "character")}`;
  const more = makeWith(
    "button.more",
    { onclick: () => more.replaceWith(showText(text.slice(cut))) },
    label,
  );
  return make(name, text.slice(0, cut), more);
}

/** A closed section, whose content is only built when it is opened. `build` may be async. */
function folded(summary, build, isOpen = false) {
  const body = make("div");
  const details = make("details", make("summary", summary), body);
  let built = null;
  const show = () =>
    (built ??= Promise.resolve()
      .then(build)
      .catch(showError)
      .then((it) => fill(body, it)));
  details.addEventListener("toggle", show);
  if ((details.open = isOpen)) show();
  return details;
}

/** Fill a container with the first items of a list. More follow when its end comes into view. */
function paged(container, items, build, size = 100, first = size) {
  const add = (start, end) => {
    const nodes = items
      .slice(start, end)
      .map((item, index) => build(item, start + index))
      .filter(Boolean);
    container.append(...nodes);
    if (end >= items.length) return;
    if (nodes.length) whenVisible(nodes.at(-1), () => add(end, end + size));
    else add(end, end + size);
  };
  container.replaceChildren();
  add(0, first);
  return container;
}

const onVisible = new WeakMap();
const visibility = new IntersectionObserver((entries) => {
  for (const { target } of entries.filter((entry) => entry.isIntersecting)) {
    visibility.unobserve(target);
    onVisible.get(target)?.();
    onVisible.delete(target);
  }
});

function whenVisible(element, action) {
  onVisible.set(element, action);
  visibility.observe(element);
}

/** Parts with a dot between them, or nothing if they are all empty. */
function dotted(name, ...parts) {
  const present = parts.filter(Boolean);
  return present.length
    ? make(
        name,
        present.map((part, index) => [index && " · ", part]),
      )
    : null;
}

/** A titled box, or nothing if it would be empty. */
function card(title, ...content) {
  const present = content.flat(Infinity).filter(Boolean);
  return present.length ? make("section.card", make("h3", title), present) : null;
}

/** Names and values, without those that have no value. */
function fieldList(pairs) {
  const present = pairs.filter(([, value]) => isPresent(value));
  const row = ([name, value]) => [
    make("dt", [name]),
    make("dd", value instanceof Node ? value : textBlock(formatValue(value), "div.text")),
  ];
  return present.length ? make("dl", present.map(row)) : null;
}

const SIGNS = { good: "✓ ", bad: "✗ ", open: "" };
const toneOf = (ok) => (ok === true ? "good" : ok === false ? "bad" : "open");
const chip = (ok, label) => make(`span.chip.${toneOf(ok)}`, SIGNS[toneOf(ok)], label);
const link = (href, ...children) => makeWith("a", { href }, children);
const showError = (error) => make("p.problem", `This cannot be shown: ${error.message}`);

/** Let the browser paint and take input. Unlike a timer, this is not slowed in a background tab. */
function pause() {
  const { port1, port2 } = new MessageChannel();
  port2.postMessage(null);
  return new Promise((resolve) => (port1.onmessage = resolve));
}
