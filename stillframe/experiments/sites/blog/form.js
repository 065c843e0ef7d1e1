import { baseKeymap } from "prosemirror-commands";
import { keymap } from "prosemirror-keymap";
import { Schema } from "prosemirror-model";
import { EditorState } from "prosemirror-state";
import { EditorView } from "prosemirror-view";

const root = document.querySelector("comment-form").attachShadow({ mode: "closed" });
root.append(document.querySelector("template").content);

const state = { draft: "", name: "" };
let changes = 0;
let isReporting = false;

function send(path) {
  const body = JSON.stringify({ ...state, order: [performance.timeOrigin, changes] });
  return fetch(path, { method: "POST", body, keepalive: true });
}

// Changes in quick succession share a report, so that typing does not pay for a request a key.
async function report(change) {
  Object.assign(state, change);
  changes += 1;
  if (isReporting) return;
  isReporting = true;
  try {
    for (let sent = 0; sent < changes; ) {
      sent = changes;
      await send("/state");
      if (sent < changes) await new Promise((resume) => setTimeout(resume, 40));
    }
  } finally {
    isReporting = false;
  }
}
addEventListener("pagehide", () => isReporting && send("/state"));

function NameField() {
  const [name, setName] = React.useState("");
  React.useLayoutEffect(() => void report({ name }), [name]);
  const onChange = (event) => setName(event.target.value);
  const input = React.createElement("input", { value: name, onChange });
  return React.createElement("label", null, "Name", input);
}
ReactDOM.flushSync(() => {
  ReactDOM.createRoot(root.getElementById("name")).render(React.createElement(NameField));
});

const schema = new Schema({
  nodes: {
    doc: { content: "paragraph+" },
    paragraph: { content: "text*", parseDOM: [{ tag: "p" }], toDOM: () => ["p", 0] },
    text: {},
  },
});
const view = new EditorView(root.getElementById("editor"), {
  state: EditorState.create({ schema, plugins: [keymap(baseKeymap)] }),
  attributes: { role: "textbox", "aria-label": "Comment", "aria-multiline": "true" },
  dispatchTransaction(transaction) {
    view.updateState(view.state.apply(transaction));
    const { doc } = view.state;
    if (transaction.docChanged) report({ draft: doc.textBetween(0, doc.content.size, "\n") });
  },
});

root.querySelector("button").addEventListener("click", async () => {
  await send("/comments");
  view.dispatch(view.state.tr.delete(0, view.state.doc.content.size));
  root.querySelector("[role=status]").textContent = "Your comment was posted.";
});
