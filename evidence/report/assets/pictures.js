// A step's pictures, and the outlines of the elements that were acted on.

// Only formats that can neither run a script nor fetch anything.
const PICTURE_URL = /^data:image\/(?:png|jpe?g|gif|webp);base64,[A-Za-z0-9+/]/;
const PICTURE_FILE = /⟦(pictures\/\d+\.(png|jpg|gif|webp))(?:#\w+)?⟧$/;
const ACTIONS_THAT_MOVE = ["navigate", "scroll", "open", "close", "back", "forward", "reload"];
const ROLES_THAT_STAY = ["textbox", "searchbox", "spinbutton", "checkbox", "radio"];

/** What an <img> can show, or else the label of the hole that hides it, or neither. */
async function loadPicture(run, image) {
  const url = asText(await run.parts.resolve(member(await run.parts.resolve(image), "url")));
  const file = PICTURE_FILE.exec(url.slice(-64));
  if (file) {
    const name = `runs/${run.number}/${file[1]}`;
    const source = `data:image/${file[2].replace("jpg", "jpeg")};base64,${await blocks.read(name)}`;
    return { source, isCovered: report.manifest.pictures[name] > 0 };
  }
  const hole = ANY_HOLE.exec(url)?.[0];
  return !hole && PICTURE_URL.test(url)
    ? { source: url, isCovered: image.is_covered === true }
    : { hole };
}

/** Each is an image with the effects that can be outlined on it. The one to lead with is first. */
async function listPictures(step) {
  const pictures = [];
  let current = null;
  let lead = null;
  for (const event of step.events) {
    if (event.kind === "snapshot" && event.image) {
      // A second look at a page that nothing has changed shows the same elements.
      const outlined = current?.outlined.length === 0 ? current.outlined : [];
      pictures.push(
        (current = {
          image: event.image,
          time: event.time,
          isLater: step.snapshotsAfter.includes(event),
          outlined,
        }),
      );
    } else if (event.kind === "response" || event.kind === "effect") {
      if (event === step.response || (!step.response && event === step.effects[0]))
        lead = pictures.at(-1);
      if (event.kind === "effect" && current) {
        if (step.effects.includes(event)) current.outlined.push(event);
        if (changesPage(event)) current = null;
      }
    }
  }
  if (pictures.length) return [...new Set([lead ?? pictures[0], ...pictures])];
  // A picture in a prompt may be resized, or from an earlier step, so no box is placed on it.
  const [prompt] = step.ofKind("prompt");
  const turns = prompt ? (await splitPrompt(step, prompt)).fresh : [];
  const images = turns.flatMap((turn) => (isObject(turn) ? asList(turn.images) : []));
  return images.slice(-1).map((image) => ({ image, outlined: [] }));
}

function changesPage({ action, element }) {
  if (action === "click") return !ROLES_THAT_STAY.includes(member(element, "role"));
  return action === "press" || ACTIONS_THAT_MOVE.includes(action);
}

function boxOf(effect) {
  const box = member(effect, "element", "box");
  return Array.isArray(box) && box.length === 4 && box.every(Number.isFinite) ? box : null;
}

/**
 * A box is in CSS pixels of the viewport, and a picture can have two or three of its own for each.
 * Null for a picture of something else, such as one element or a whole long page.
 */
async function sizeInPagePixels(run, time, { naturalWidth, naturalHeight }) {
  const looks = (await run.entries()).filter(
    (entry) => entry.topic === "secret fields" && (entry.time ?? 0) <= time,
  );
  const viewport = member(await run.parts.resolve(looks.at(-1)?.json), "viewport");
  if (!Array.isArray(viewport) || !viewport.every((pixels) => pixels > 0))
    return [naturalWidth, naturalHeight];
  const [across, down] = [naturalWidth / viewport[0], naturalHeight / viewport[1]];
  // A scroll bar may be in one and not in the other.
  return Math.abs(across / down - 1) < 0.05
    ? [naturalWidth, naturalHeight].map((pixels) => pixels / Math.max(across, down))
    : null;
}

/** The picture with its outlines, which are numbered as the step's effects are. */
function framePicture(step, { outlined, time }, { source }) {
  const image = makeWith("img", {
    alt: `The page at step ${step.number}`,
    src: source,
    decoding: "async",
  });
  const frame = make("div.picture", image);
  image.addEventListener("error", () => fill(frame, make("p.dim", "This picture is damaged.")));
  image.addEventListener("load", async () => {
    const size = await sizeInPagePixels(step.run, time, image);
    for (const effect of size ? outlined.filter(boxOf) : []) {
      const shares = boxOf(effect).map((pixels, index) => pixels / size[index % 2]);
      if (shares[0] >= 1 || shares[1] >= 1) continue;
      const [left, top, width, height] = shares.map((share) => `${share * 100}%`);
      const number = step.effects.length > 1 && make("b", `${step.effects.indexOf(effect) + 1}`);
      frame.append(makeWith("div.outline", { style: { left, top, width, height } }, number));
    }
  });
  return frame;
}

const describeAbsent = ({ hole }) =>
  hole ? `The picture is hidden: ${hole}` : "The recording names a picture, and does not hold it.";
const coveredMark = ({ isCovered }) =>
  isCovered && make("span.chip.covered", "partly covered by the publisher");

/** The step's picture, and whether there is one to see. Its other pictures are a click away. */
async function showPictures(step) {
  const pictures = await listPictures(step);
  if (!pictures.length) return {};
  const stage = make("div");
  const show = async (picture) => {
    const loaded = await loadPicture(step.run, picture.image);
    const zoom = () => stage.closest(".step").classList.toggle("zoomed");
    const shown =
      loaded.source &&
      makeWith(
        "div.stage",
        { onclick: zoom, title: "Click to enlarge" },
        framePicture(step, picture, loaded),
      );
    fill(
      stage,
      shown || make("p.dim", describeAbsent(loaded)),
      coveredMark(loaded),
      shown && picture.isLater && make("p.dim", "This picture was taken after the decision."),
    );
    return Boolean(loaded.source);
  };
  const choice = (picture) =>
    makeWith(
      "button",
      { onclick: () => show(picture), "aria-label": "Show this picture" },
      thumbnail(step.run, picture.image),
    );
  const others = pictures.length > 1 && paged(make("div.thumbnails"), pictures, choice);
  return { isVisible: await show(pictures[0]), figure: make("figure", stage, others) };
}

function thumbnail(run, image) {
  const holder = make("span.thumbnail");
  whenVisible(holder, async () => {
    const loaded = await loadPicture(run, image).catch(() => ({}));
    const shown =
      loaded.source && makeWith("img", { alt: "A picture", src: loaded.source, decoding: "async" });
    fill(holder, shown || loaded.hole || make("span.dim", "no picture"), coveredMark(loaded));
  });
  return holder;
}
