// One view shows at a time, and the address says which: #kind, or #kind/name, then ?choice=value.

const FORMER = { "": "today", changes: "today", health: "data", "left-out": "data" };
const ABSENT = {
  incident: "That incident is not in this report. Later data may have withdrawn it, or it is a lesser one.",
  campaign: "That campaign is not in this report.",
  funnel: "That funnel is not in this report.",
};
const TITLE = document.title;
const scrolled = new Map(); // by entry of the history
let shown;

function decoded(text) {
  try {
    return decodeURIComponent(text);
  } catch {
    return text;
  }
}

/** The section that the address names, filled, or why there is none. */
function find() {
  const [, first, rest, query] = location.hash.match(/^#?([^/?]*)(?:\/([^?]*))?\??(.*)$/s);
  const [kind, name] = [Object.hasOwn(FORMER, first) ? FORMER[first] : first, rest && decoded(rest)];
  const section = byId(name ? `${kind}/${name}` : kind);
  const found = VIEWS.has(kind) ? VIEWS.get(kind)(name, new URLSearchParams(query)) : section;
  if (typeof found === "string" || found?.matches("main > section")) return found;
  return Object.hasOwn(ABSENT, kind) ? ABSENT[kind] : "This report has no such view.";
}

function route() {
  const [before, focused] = [{ section: shown, title: document.title }, document.activeElement];
  const found = find();
  const isAbsent = typeof found === "string";
  shown = isAbsent ? byId("today") : found;
  byId("not-found").hidden = !isAbsent;
  byId("not-found").textContent = isAbsent ? found : "";

  before.section?.classList.remove("shown");
  shown.classList.add("shown");
  for (const link of document.querySelectorAll("header nav a"))
    link.ariaCurrent = link.hash === `#${shown.dataset.under ?? shown.id}` ? "page" : null;
  for (const holder of shown.querySelectorAll("[data-chart]:empty")) drawChart(holder, DATA.charts[holder.dataset.chart]);
  refit(shown);
  const heading = shown.querySelector("h1");
  document.title = `${heading.textContent} · ${TITLE}`;

  // A choice within a view keeps the place and the focus. A new view is read from its heading.
  const hasMoved = shown !== before.section || document.title !== before.title;
  if (before.section && (hasMoved || !focused.isConnected)) fill(heading, { tabindex: -1 }, []).focus({ preventScroll: true });
  if (scrolled.has(history.state)) scrollTo(0, scrolled.get(history.state));
  else if (hasMoved) scrollTo(0, 0);
  else if (focused.matches("main a")) shown.querySelector(".choices")?.scrollIntoView({ block: "start" });
  if (history.state == null) history.replaceState(Math.random(), "");
  scrolled.set(history.state, scrollY);
}

/** Paper cannot be unfolded. */
function unfoldForPrint() {
  const folded = [...shown.querySelectorAll("details:not([open])")];
  for (const each of folded) each.open = true;
  refit(shown);
  addEventListener("afterprint", () => folded.forEach((each) => (each.open = false)), { once: true });
}

document.documentElement.classList.add("scripted");
history.scrollRestoration = "manual";
addEventListener("scroll", () => scrolled.set(history.state, scrollY), { passive: true });
addEventListener("hashchange", route);
addEventListener("beforeprint", unfoldForPrint);
route();
