// Chooses the view from the address, and handles the keys.

const ACTION_BY_KEY = new Map([
  ["ArrowRight", "next"],
  ["j", "next"],
  ["ArrowLeft", "previous"],
  ["k", "previous"],
  ["g", "first"],
  ["G", "last"],
  ["n", "nextRun"],
  ["p", "previousRun"],
  ["f", "finding"],
  ["u", "up"],
  ["/", "search"],
  ["t", "theme"],
  ["?", "help"],
]);

const byId = (id) => document.getElementById(id);
let report;
/** The view that is shown, and the address that it has apart from its step. */
let shown = {};
let lastAddress = "";

function homeHref() {
  return report.attempts.length > 1 ? "#runs" : report.attempts[0].href();
}

/** The function that builds the view at an address, or nothing if there is none. */
function findView(address) {
  const runs = (address.match(/\d+/g) ?? []).map((number) => report.runs[number - 1]);
  if (address.startsWith("#search=")) return () => startSearch(address);
  if (/^#run-\d+$/.test(address) && runs[0]) return () => runView(runs[0]);
  if (/^#compare-\d+-\d+$/.test(address) && runs.every(Boolean)) return () => compareView(...runs);
  return { "#runs": overviewView, "#plots": plotsView, "#audit": report.audit && auditView }[
    address
  ];
}

function startSearch(address) {
  const words = new URLSearchParams(address.slice(1)).get("search");
  // While someone types, the address lags behind the field.
  if (document.activeElement !== byId("search")) byId("search").value = words;
  seek(words);
  return sought ? searchView(words) : { element: make("p.dim", "Type what to search for.") };
}

function seek(words) {
  sought = words.trim()
    ? new RegExp(`(${words.trim().replace(/[\\^$.*+?()[\]{}|]/g, "\\$&")})`, "i")
    : null;
}

async function route() {
  const hash = location.hash || report.start || homeHref();
  const [, address, step] = /^(#search=.*|.*?)(?:-step-(\d+))?$/.exec(hash);
  if (!address.startsWith("#search=")) lastAddress = hash;
  if (address !== shown.address) {
    const mine = (shown = { address });
    const build =
      findView(address) ??
      (() => ({
        element: make(
          "p.problem",
          "This report has no such part. ",
          link(homeHref(), "Go to its start"),
          ".",
        ),
      }));
    byId("view").setAttribute("aria-busy", "true");
    const view = await Promise.resolve()
      .then(build)
      .catch((error) => ({ element: showError(error) }));
    if (shown !== mine) return;
    Object.assign(shown, view);
    fill(byId("view"), view.element).removeAttribute("aria-busy");
    document.title = `${plainText(view.title ?? report.title)} · stillframe`;
    for (const tab of byId("tabs").children)
      tab.toggleAttribute("data-current", tab.getAttribute("href") === address);
    scrollTo(0, 0);
    // The step may have changed while the view was being built.
    if (hash !== (location.hash || hash)) return route();
  }
  await shown.turnTo?.(step && Number(step));
}

function onSearchInput() {
  const words = byId("search").value;
  if (words.trim()) {
    // Only the first letter adds to the history, so that Back leaves the search.
    location[location.hash.startsWith("#search=") ? "replace" : "assign"](searchHref(words));
    return;
  }
  seek("");
  shown = {};
  if (location.hash.startsWith("#search=")) location.replace(lastAddress || homeHref());
  else route();
}

const globalActions = {
  up: () => location.assign(homeHref()),
  search: () => byId("search").focus(),
  help: () => byId("keys").showModal(),
  theme() {
    const { style } = document.documentElement;
    const isDark = style.colorScheme
      ? style.colorScheme === "dark"
      : matchMedia("(prefers-color-scheme: dark)").matches;
    style.colorScheme = isDark ? "light" : "dark";
  },
};

function onKey(event) {
  if (event.ctrlKey || event.metaKey || event.altKey || byId("keys").open) return;
  if (event.target.matches("input, select")) {
    if (event.key === "Escape") event.target.blur();
    if (event.key === "Enter" && event.target === byId("search"))
      document.querySelector(".results a")?.focus();
    return;
  }
  const name = ACTION_BY_KEY.get(event.key);
  const action = shown.keys?.[name] ?? globalActions[name];
  if (action) {
    event.preventDefault();
    action();
  }
}

async function start() {
  report = await loadReport();
  fill(byId("notice"), showNotice(report));
  fill(
    byId("tabs"),
    link(homeHref(), report.attempts.length > 1 ? "Runs" : "Run"),
    link("#plots", "Plots"),
    report.audit && link("#audit", "Audit"),
  );
  byId("search").addEventListener("input", onSearchInput);
  byId("theme").addEventListener("click", globalActions.theme);
  byId("help").addEventListener("click", globalActions.help);
  addEventListener("keydown", onKey);
  addEventListener("hashchange", route);
  await route();
}

start().catch((error) => fill(byId("view"), showError(error)));
