// Elements and wording. Names from the logs only ever become text nodes.

const byId = (id) => document.getElementById(id);
const DATA = JSON.parse(byId("figures").textContent);
const EDGE = -1; // in place of a step's number: the start of a session, or its exit

// By the first part of an address: a function of its name and choices that fills a section and returns it,
// or returns why there is none. router.js calls them.
const VIEWS = new Map();

const sum = (values) => values.reduce((total, value) => total + value, 0);
const range = (length) => Array.from({ length }, (_, index) => index);
const distinct = (values) => [...new Set(values)];

function fill(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) node.addEventListener(name.slice(2), value);
    else if (name === "style") Object.assign(node.style, value);
    else if (value != null) node.setAttribute(name, value);
  }
  node.append(...children.flat(2).filter((child) => child != null && child !== false));
  return node;
}

const html = (tag, attributes = {}, ...children) => fill(document.createElement(tag), attributes, children);
const svg = (tag, attributes = {}, ...children) =>
  fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
const remark = (text) => html("p", { class: "empty" }, text);

/** As addresses.py writes them. A choice may be a list. */
function address(kind, name, choices = {}) {
  const encode = (text) =>
    encodeURIComponent(text).replace(/[!'()*]/g, (sign) => `%${sign.charCodeAt().toString(16).toUpperCase()}`);
  const query = Object.entries(choices)
    .flatMap(([key, values]) => [values ?? []].flat().map((value) => `${key}=${encode(value)}`))
    .join("&")
    .replace(/%2F|%3A/g, decodeURIComponent);
  return `#${kind}${name == null ? "" : `/${encode(name)}`}${query && `?${query}`}`;
}

/** Offer `choices` in a <select>. Choosing one goes to its address. */
function offer(select, choices, chosen, label, addressOf) {
  // A closed list cuts off the end of a name, which is where a site's pages differ.
  const room = innerWidth < 640 ? 36 : 56;
  select.replaceChildren(...choices.map((choice) => html("option", {}, shorten(label(choice), room))));
  select.selectedIndex = choices.indexOf(chosen);
  select.onchange = () => (location.hash = addressOf(choices[select.selectedIndex]));
}

/** Call `draw` with the node's width, now and whenever it changes. */
function fitWidth(node, draw) {
  let width = 0;
  node.refit = () => {
    if (node.clientWidth && node.clientWidth !== width) draw((width = node.clientWidth));
  };
  node.classList.add("fitted");
  node.refit();
  // In the next frame, since drawing changes the height that is being observed.
  new ResizeObserver(() => requestAnimationFrame(node.refit)).observe(node);
}

/** Draw at once whatever has just been unhidden. */
const refit = (section) => section.querySelectorAll(".fitted").forEach((node) => node.refit());

const count = (value) => Math.round(value).toLocaleString("en-US");
const counted = (value, noun) => `${count(value)} ${noun}${value === 1 ? "" : "s"}`;
const times = (value) => `${value.toFixed(value < 10 ? 1 : 0)}×`;

function percent(share) {
  const size = Math.abs(share);
  const decimals = size >= 0.995 && size < 1 ? 2 : size >= 0.0995 ? 0 : size >= 0.001 ? 1 : 3;
  return `${+(share * 100).toFixed(decimals)}%`;
}

/** Keep a long name's end, and a little of its start. */
function shorten(text, length) {
  const letters = [...text];
  if (letters.length <= length) return text;
  const head = Math.floor(length / 4);
  return `${letters.slice(0, head).join("")}…${letters.slice(head + 1 - length).join("")}`;
}

const stepName = (step, edge) => (step === EDGE ? edge : DATA.steps[step] || "(no name)");
const targetName = (step) => stepName(step, "(exit)");
const sourceNames = (steps) => steps.map((step) => stepName(step, "(start)"));
const contextName = (steps) => sourceNames(steps).join(" → ") || "(anywhere)";
