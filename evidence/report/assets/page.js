// The page that the agent saw, set as a page and not as a tree of roles.

// A line of an accessibility tree, as the tools write them: `- link "Tea" [ref=e3]`, `[14] link 'Tea'`.
const TREE_LINE =
  /^\s*(?:- )?(?:(?:\[\w+\]|uid=\S+|\w+\d:) )?(?<role>\/?[A-Za-z]+)(?: (?:"(?<double>(?:[^"\\]|\\.)*)"|'(?<single>.*)'))?(?<states>(?: \[[^\]]*\])*|,? [^:]*)(?::(?: (?<value>.*))?)?$/;
const ROLES_BY_LOOK = {
  heading: "heading rootwebarea",
  link: "link",
  button: "button tab menuitem",
  field: "textbox searchbox combobox spinbutton slider listbox",
  choice: "checkbox radio switch option",
  image: "img image",
  text: `text statictext paragraph generic listitem list cell gridcell columnheader rowheader row rowgroup table caption label
    labeltext form main navigation banner contentinfo complementary region article section group dialog alert status search
    strong emphasis code time term definition figure separator none document iframe tablist tabpanel menu blockquote`,
  repeat: "inlinetextbox linebreak listmarker /url",
};
const LOOK_BY_ROLE = new Map(
  Object.entries(ROLES_BY_LOOK).flatMap(([look, roles]) =>
    roles.split(/\s+/).map((role) => [role, look]),
  ),
);
const MAX_TREE_LINE_LENGTH = 2000;

/** How to set one line, or null if it is not from a tree. */
function parseTreeLine(line) {
  const found = line.length < MAX_TREE_LINE_LENGTH && TREE_LINE.exec(line)?.groups;
  const look = found && LOOK_BY_ROLE.get(found.role.toLowerCase());
  const name = found && (found.double?.replace(/\\(["\\])/g, "$1") ?? found.single);
  // Prose can begin with the name of a role too, as in "Search the shop".
  if (!look || (name === undefined && /^,? [^[]/.test(found.states))) return null;
  const words = [name, found.value].filter(Boolean).join(look === "field" ? ": " : " ");
  return {
    look,
    words,
    isChecked: /checked(?!=['"]?[fF])|selected(?!=['"]?[fF])/.test(found.states),
  };
}

/** The lines to show, or null if the text is not a tree. */
function readTree(text) {
  const lines = text.split("\n").filter((line) => line.trim());
  const parsed = lines.map(parseTreeLine);
  if (2 * parsed.filter(Boolean).length <= lines.length) return null;
  const countHoles = (it) => it.split(ANY_HOLE).length;
  const nodes = [];
  for (const [index, line] of lines.entries()) {
    const node = parsed[index];
    const losesHole =
      node && countHoles(node.look === "repeat" ? "" : node.words) < countHoles(line);
    const isEcho = node?.look === "text" && node.words === nodes.at(-1)?.words;
    if (!node || losesHole) nodes.push({ look: "text", words: line.trim() });
    else if (
      node.look !== "repeat" &&
      !isEcho &&
      (node.words || ["field", "choice", "button"].includes(node.look))
    )
      nodes.push(node);
  }
  return nodes;
}

function showTreeNode({ look, words, isChecked }) {
  const sign = look === "choice" ? (isChecked ? "☑ " : "☐ ") : "";
  return make(`span.as-${look}`, sign + words || " ");
}

const textOfSnapshot = (snapshot) =>
  asText(snapshot.text) ||
  asList(snapshot.elements)
    .map((it) =>
      isObject(it) ? `${asText(it.role)} ${JSON.stringify(asText(it.name))}` : asText(it),
    )
    .join("\n");

/** An agent looks at a page several times, in several ways. This is the fullest look at the last page. */
async function chooseSnapshot(run, events) {
  const snapshots = await run.parts.expand(events.slice(-16).reverse());
  const url = snapshots.find((snapshot) => snapshot.url)?.url;
  const looks = snapshots.filter((snapshot) => !snapshot.url || snapshot.url === url);
  const weigh = (snapshot) => {
    const text = textOfSnapshot(snapshot);
    const wasSeen = Boolean(text) && snapshot.how !== "stillframe";
    return [
      holdsSought(text),
      wasSeen,
      !/^\s*</.test(text),
      asList(snapshot.elements).length,
      text.length,
    ];
  };
  const byWeight = ([one], [other]) => other.map((it, index) => it - one[index]).find(Boolean) ?? 0;
  const [, fullest] = looks.map((snapshot) => [weigh(snapshot), snapshot]).sort(byWeight)[0] ?? [];
  return {
    url,
    title: looks.find((snapshot) => snapshot.title)?.title,
    text: fullest ? textOfSnapshot(fullest) : "",
  };
}

function showPage(title, { text }, address) {
  if (!text.trim()) return null;
  const nodes = readTree(text) ?? [];
  const found = nodes.findIndex((node) => holdsSought(node.words));
  const content = nodes.length
    ? [
        paged(make("div.reader"), nodes, showTreeNode, 300, found + 300),
        folded("As recorded", () => textBlock(text)),
      ]
    : textBlock(text, "div.reader.text");
  const page = card(title, address, content);
  page.classList.add("page");
  return page;
}

const showAddress = ({ title, url }) =>
  dotted("p.address", title && make("b", oneLine(title, 200)), oneLine(url, 300));
