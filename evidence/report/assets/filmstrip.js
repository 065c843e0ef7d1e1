// The strip of steps, and the pane under it that shows one of them.

/**
 * Each frame has a step `number`, an `href`, a `tone`, the `step` whose picture it shows, and `show`,
 * which builds the pane. Returns the element, and the function that turns to a step.
 */
function makeFilmstrip(frames) {
  const strip = makeWith("nav.filmstrip", { "aria-label": "Steps" }, frames.map(showFrame));
  const [heading, pane] = [make("div.step-bar"), make("div.pane")];
  let current = -1;

  async function turnTo(number) {
    const index = (current = Math.max(
      frames.findIndex((frame) => frame.number === number),
      0,
    ));
    const frame = frames[index];
    strip.querySelector("[aria-current]")?.removeAttribute("aria-current");
    const element = strip.children[index];
    element.setAttribute("aria-current", "step");
    strip.scrollLeft = element.offsetLeft - (strip.clientWidth - element.offsetWidth) / 2;
    const turn = (target, label, name) =>
      makeWith("a.button", { href: target?.href ?? false, "aria-label": name }, label);
    fill(
      heading,
      turn(frames[index - 1], "←", "Previous step"),
      turn(frames[index + 1], "→", "Next step"),
      make(
        "h2",
        link(frame.href, `Step ${frame.number}`),
        make("span.dim", ` of ${frames.at(-1).number}`),
      ),
      isPresent(number) &&
        frame.number !== number &&
        make("span.problem", `There is no step ${number} here.`),
    );
    pane.setAttribute("aria-busy", "true");
    const content = await frame.show().catch(showError);
    if (current !== index) return;
    fill(pane, content).removeAttribute("aria-busy");
    pane.querySelector("mark")?.scrollIntoView({ block: "center" });
  }

  const go = (frame) => frame && location.replace(frame.href);
  const keys = {
    next: () => go(frames[current + 1]),
    previous: () => go(frames[current - 1]),
    first: () => go(frames[0]),
    last: () => go(frames.at(-1)),
    finding: () =>
      go([...frames.slice(current + 1), ...frames].find((frame) => frame.tone === "bad")),
  };
  return { element: [frames.length > 1 ? strip : null, heading, pane], turnTo, keys };
}

function showFrame({ number, href, tone, step, label }) {
  const caption = make("span.caption", make("b", `${number} `, tone === "bad" && "✗ "), label);
  const frame = makeWith(`a.frame.${tone ?? ""}`, { href }, caption);
  whenVisible(frame, async () => {
    try {
      if (!label) caption.append(showText(oneLine(await step.describe(), 100)));
      const [picture] = await listPictures(step);
      const loaded = picture && (await loadPicture(step.run, picture.image));
      if (loaded?.source) frame.prepend(make("div.window", framePicture(step, picture, loaded)));
      if (loaded?.isCovered) caption.prepend(make("span.chip.covered", "covered"), " ");
    } catch {
      caption.append(" (cannot be read)");
    }
  });
  return frame;
}
