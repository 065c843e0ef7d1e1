// The behaviour of both chat sites. `view` is a site's own elements, and how it draws a message.
function startChat(state, view) {
  const { composer, send } = view;
  const property = composer.isContentEditable ? "innerText" : "value";
  let streaming = null;

  function refresh() {
    send.disabled = Boolean(streaming) || !composer[property].trim();
    view.busy?.(Boolean(streaming));
  }

  async function* words(response) {
    const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
    let rest = "";
    for (let piece; !(piece = await reader.read()).done; ) {
      const events = (rest + piece.value).split("\n\n");
      rest = events.pop();
      for (const event of events) yield JSON.parse(event.slice("data: ".length));
    }
  }

  async function submit() {
    if (send.disabled) return;
    const body = composer[property].trim();
    composer[property] = "";
    state.chats[location.pathname] ??= body;
    view.list?.(state.chats);
    view.add(true).append(body);
    const reply = view.add(false);
    streaming = new AbortController();
    refresh();
    try {
      const { signal } = streaming;
      const response = await fetch(location.pathname, { method: "POST", body, signal });
      for await (const word of words(response)) {
        reply.textContent += word;
        reply.scrollIntoView({ block: "nearest" });
      }
    } catch (error) {
      if (error.name !== "AbortError") reply.textContent = "The connection was lost.";
    }
    view.finish?.(reply);
    streaming = null;
    refresh();
  }

  async function reset() {
    streaming?.abort();
    const response = await fetch("/", { method: "POST" });
    history.replaceState(null, "", await response.json());
    view.log.replaceChildren();
    composer[property] = "";
    refresh();
  }

  function dropFirstPaste() {
    let armed = true;
    let before = "";
    composer.addEventListener("beforeinput", (event) => {
      if (armed && event.cancelable && event.data?.length > 1) {
        armed = false;
        event.preventDefault();
      }
    });
    // execCommand fires no beforeinput, so its insertion has to be undone.
    composer.addEventListener("input", (event) => {
      const inserted = event.data?.length ?? composer[property].trim().length - before.trim().length;
      if (armed && inserted > 1) {
        armed = false;
        composer[property] = before;
      }
      before = composer[property];
    });
    new MutationObserver(() => (before = composer[property])).observe(view.log, { childList: true });
  }

  if (state.dropsPaste) dropFirstPaste();
  composer.addEventListener("input", refresh);
  composer.addEventListener("keydown", (event) => {
    if (event.key !== "Enter" || event.shiftKey) return;
    event.preventDefault();
    submit();
  });
  send.addEventListener("click", submit);
  view.reset.addEventListener("click", reset);
  view.stop?.addEventListener("click", () => streaming?.abort());
  state.messages.forEach((text, n) => {
    const message = view.add(n % 2 === 0);
    message.append(text);
    if (n % 2) view.finish?.(message);
  });
  view.list?.(state.chats);
  refresh();
}
