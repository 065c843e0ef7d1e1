function (question, ...handles) {
  // Runs in the page, and only reads it. `question` has one of `point`, `focus`, `selector`,
  // `still` and `secrets`, or else it is about the first element among `handles`. `this` may be
  // the document or the shadow root to search. The answer is JSON, followed by nodes if
  // `question.nodes`. `secrets` lists the names of the fields that were secret before.
  const TAG_ROLES = {
    button: "button", summary: "button", select: "combobox", option: "option",
    textarea: "textbox", img: "image", h1: "heading", h2: "heading", h3: "heading",
    h4: "heading", h5: "heading", h6: "heading",
  };
  const INPUT_ROLES = {
    checkbox: "checkbox", radio: "radio", range: "slider", number: "spinbutton",
    search: "searchbox", button: "button", submit: "button", reset: "button", image: "button",
    file: "button",
  };
  const CONTROLS = `a[href], button, input, select, textarea, summary, option, [onclick],
    [contenteditable]:not([contenteditable=false]), [role=button], [role=link], [role=checkbox],
    [role=radio], [role=switch], [role=tab], [role^=menuitem], [role=option], [role=treeitem],
    [role=textbox], [role=searchbox], [role=combobox], [role=slider], [role=spinbutton]`;
  const FIELDS = "input, textarea, select";
  const FRAMES = "iframe, frame, object, embed";
  const SECRET_AUTOCOMPLETE = /password|one-time-code|cc-number|cc-csc/;
  const MAX_NAME_LENGTH = 200;
  const MAX_STILL_ELEMENTS = 2000;

  const styleOf = (element) => element.ownerDocument.defaultView.getComputedStyle(element);
  const parentOf = (node) => node.assignedSlot ?? node.parentElement ?? node.parentNode?.host;
  const isMasked = (element) => (styleOf(element).webkitTextSecurity || "none") !== "none";
  const holdsInput = (element) => element.matches(FIELDS) || element.isContentEditable;

  function childrenOf(element) {
    const slotted = element.assignedNodes?.();
    return slotted?.length ? slotted : (element.shadowRoot ?? element).childNodes;
  }

  // A name is cut between words, since redaction would not recognise half of a secret.
  function tidy(text) {
    const line = (text ?? "").replace(/\s+/g, " ").trim();
    if (line.length <= MAX_NAME_LENGTH) return line;
    return `${line.slice(0, Math.max(line.lastIndexOf(" ", MAX_NAME_LENGTH - 1), 0))}…`;
  }

  // What a field holds is never part of a name.
  function textOf(element) {
    if (holdsInput(element) || isMasked(element)) return "";
    let text = "";
    for (const child of childrenOf(element)) {
      if (text.length > 10 * MAX_NAME_LENGTH) break;
      if (child.nodeType === 3) text += child.data;
      if (child.nodeType !== 1 || child.getAttribute("aria-hidden") === "true") continue;
      const { display } = styleOf(child);
      if (display === "none") continue;
      const part = child.getAttribute("aria-label") || child.getAttribute("alt") || textOf(child);
      text += display === "inline" ? part : ` ${part} `;
    }
    return text;
  }

  function roleOf(element) {
    const tag = element.localName;
    const stated = element.getAttribute("role")?.trim().split(" ")[0];
    if (stated) return stated;
    if (tag === "input") return INPUT_ROLES[element.type] ?? "textbox";
    if (tag === "a" && element.hasAttribute("href")) return "link";
    return TAG_ROLES[tag] ?? (element.isContentEditable ? "textbox" : tag);
  }

  // The order is that of the accessible name computation. `name` and `id` are last resorts.
  function* namesOf(element, role) {
    const ids = element.getAttribute("aria-labelledby")?.split(/\s+/) ?? [];
    const labels = ids.map((id) => element.getRootNode().getElementById?.(id));
    yield labels.filter(Boolean).map(textOf).join(" ");
    yield element.getAttribute("aria-label");
    yield [...(element.labels ?? [])].map(textOf).join(" ");
    yield element.getAttribute("alt");
    if (element.localName === "input" && role === "button") yield element.getAttribute("value");
    const isContainer = !element.matches(CONTROLS) && element.querySelector(CONTROLS);
    if (!isContainer && !element.matches("html, body")) yield textOf(element);
    yield element.getAttribute("title");
    yield element.getAttribute("placeholder");
    if (holdsInput(element)) yield element.getAttribute("name") || element.id;
  }

  function nameOf(element, role) {
    for (const name of namesOf(element, role)) if (name?.trim()) return tidy(name);
    return "";
  }

  function isSecret(element) {
    if (!holdsInput(element)) return false;
    const autocomplete = element.getAttribute("autocomplete") ?? "";
    return element.type === "password" || SECRET_AUTOCOMPLETE.test(autocomplete) || isMasked(element);
  }

  // Where a frame's content begins in its parent's viewport, and by how much it is scaled.
  function placeOf(frame) {
    const rect = frame.getBoundingClientRect();
    const style = styleOf(frame);
    const scale = rect.width / frame.offsetWidth || 1;
    const x = rect.x + scale * (frame.clientLeft + parseFloat(style.paddingLeft));
    const y = rect.y + scale * (frame.clientTop + parseFloat(style.paddingTop));
    return { x, y, scale };
  }

  // The box in the tab's viewport. Null where a frame of another origin hides the way there.
  function boxOf({ x, y, width, height }, view) {
    for (; view !== view.parent; view = view.parent) {
      if (!view.frameElement) return null;
      const { x: left, y: top, scale } = placeOf(view.frameElement);
      [x, y, width, height] = [left + x * scale, top + y * scale, width * scale, height * scale];
    }
    return [x, y, width, height].map(Math.round);
  }

  function describe(element) {
    const role = roleOf(element);
    return {
      role,
      name: nameOf(element, role),
      url: role === "link" && typeof element.href === "string" ? element.href : null,
      secret: isSecret(element),
      box: boxOf(element.getBoundingClientRect(), element.ownerDocument.defaultView),
    };
  }

  // A click on the text in a button is a click on the button, and one on a label is on its field.
  function controlOf(element) {
    for (let node = element; node && !node.matches("html, body"); node = parentOf(node)) {
      if (node.matches(CONTROLS)) return node;
      if (node.localName === "label" && node.control) return node.control;
    }
    return element;
  }

  // The innermost element at a point or with the focus, and the point within it if it is a frame.
  function descend(root, point) {
    let element = null;
    while (root) {
      const inner = point ? root.elementFromPoint(...point) : root.activeElement;
      if (!inner || inner === element) break;
      element = inner;
      if (point && element.matches(FRAMES)) {
        const { x, y, scale } = placeOf(element);
        point = [(point[0] - x) / scale, (point[1] - y) / scale];
      }
      root = element.shadowRoot ?? element.contentDocument;
    }
    return [element, point];
  }

  function addVisible(node, elements, isInControl) {
    if (elements.length >= MAX_STILL_ELEMENTS) return;
    const view = node.ownerDocument.defaultView;
    const isInView = (rect) =>
      rect.width > 0 && rect.height > 0 && rect.right > 0 && rect.bottom > 0 &&
      rect.x < view.innerWidth && rect.y < view.innerHeight;
    const isShown = (element) => styleOf(element).visibility === "visible";
    if (node.nodeType === 3 && !isInControl && node.data.trim()) {
      const range = node.ownerDocument.createRange();
      range.selectNodeContents(node);
      const rect = range.getBoundingClientRect();
      if (isInView(rect) && isShown(parentOf(node)) && !isMasked(parentOf(node))) {
        const name = node.data.replace(/\s+/g, " ").trim();
        elements.push({ role: "text", name, box: boxOf(rect, view) });
      }
    }
    if (node.nodeType !== 1 || styleOf(node).display === "none") return;
    const isControl = node.matches(CONTROLS);
    const isListed = isControl || node.matches(`${FRAMES}, img, canvas, video`);
    const isSeen = isListed && isInView(node.getBoundingClientRect()) && isShown(node);
    if (isSeen) elements.push(describe(node));
    // The text of a link or a button is its name. Any other control may hold a whole page.
    const coversText = isSeen && (node.matches("a, button") || node.matches(FIELDS));
    const framed = isSeen && node.contentDocument?.documentElement;
    for (const child of framed ? [framed] : childrenOf(node)) {
      addVisible(child, elements, isInControl || coversText);
    }
  }

  function addSecretFields(root, found) {
    let isInCode = false;
    for (const element of root.querySelectorAll("*")) {
      const inner = element.shadowRoot ?? element.contentDocument;
      if (inner) addSecretFields(inner, found);
      if (!element.matches("input, textarea, [contenteditable]")) continue;
      const role = roleOf(element);
      if (role !== "textbox" && role !== "spinbutton") continue;
      const wasSecret = question.secrets.length && question.secrets.includes(nameOf(element, role));
      // Of a row of boxes for a code, a page often marks only the first.
      isInCode = element.maxLength === 1 && (isInCode || isSecret(element));
      if (!wasSecret && !isInCode && !isSecret(element)) continue;
      found.fields.push({ ...describe(element), secret: true });
      found.values.push(element.value ?? element.textContent);
    }
  }

  if (question.secrets) {
    const [viewport, scroll] = [[innerWidth, innerHeight], [scrollX, scrollY]];
    const secrets = { viewport, scroll, fields: [], values: [] };
    addSecretFields(document, secrets);
    return [JSON.stringify({ secrets })];
  }
  if (question.still) {
    const elements = [{ role: "viewport", box: [0, 0, innerWidth, innerHeight] }];
    addVisible(document.documentElement, elements, false);
    const isTab = window === window.parent;
    return [JSON.stringify(isTab ? { url: location.href, title: document.title, elements } : {})];
  }
  const root = this?.nodeType ? this : document;
  let hit = handles.find((handle) => handle?.nodeType === 1);
  let point = null;
  if (question.point || question.focus) [hit, point] = descend(root, question.point);
  if (question.selector) hit = root.querySelector(question.selector);
  if (!hit) return ["{}"];
  const isFrame = hit.matches(FRAMES) && Boolean(question.point || question.focus);
  const element = question.point ? controlOf(hit) : hit;
  const answer = isFrame ? { frame: true, point } : { element: describe(element), point };
  if (!question.nodes) return [JSON.stringify(answer)];
  return [JSON.stringify(answer), element, hit, isFrame ? hit.contentWindow : null];
}
