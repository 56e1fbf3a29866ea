// Elements and wording. Names from the logs only ever become text nodes.

const DATA = JSON.parse(document.getElementById("data").textContent);
const EDGE = -1; // in place of a step's number: the start of a session, or its exit

const byId = (id) => document.getElementById(id);
const sum = (values) => values.reduce((total, value) => total + value, 0);
const range = (length) => Array.from({ length }, (_, index) => index);

function fill(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) node.addEventListener(name.slice(2), value);
    else if (name === "style") Object.assign(node.style, value);
    else if (value != null) node.setAttribute(name, value);
  }
  node.append(...children.flat().filter((child) => child != null));
  return node;
}

const html = (tag, attributes = {}, ...children) => fill(document.createElement(tag), attributes, children);
const svg = (tag, attributes = {}, ...children) =>
  fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

/** Offer `choices` in a <select>, and call `show` with the chosen one, now and on each change. */
function offer(select, choices, label, show, chosen = choices[0]) {
  select.replaceChildren(...choices.map((choice) => html("option", {}, label(choice))));
  select.selectedIndex = Math.max(0, choices.indexOf(chosen));
  select.onchange = () => show(choices[select.selectedIndex]);
  select.onchange();
}

/** Call `draw` with the node's width, now and whenever it changes. */
function fitWidth(node, draw) {
  let width = 0;
  const redraw = () => {
    if (node.clientWidth && node.clientWidth !== width) draw((width = node.clientWidth));
  };
  redraw();
  // In the next frame, since drawing changes the height that is being observed.
  new ResizeObserver(() => requestAnimationFrame(redraw)).observe(node);
}

const count = (value) => value.toLocaleString("en-US");
const times = (value) => `${value.toFixed(value < 10 ? 1 : 0)}×`;

function percent(share) {
  const size = Math.abs(share);
  return `${+(share * 100).toFixed(size >= 0.0995 ? 0 : size >= 0.001 ? 1 : 3)}%`;
}

/** Keep a long name's end, where pages of one site differ most, and its start if there is room. */
function shorten(text, length) {
  const letters = [...text];
  if (letters.length <= length) return text;
  const head = length < 30 ? 0 : Math.floor(length / 4);
  return `${letters.slice(0, head).join("")}…${letters.slice(head + 1 - length).join("")}`;
}

const stepName = (step, edge) => (step === EDGE ? edge : DATA.steps[step] || "(no name)");
const targetName = (step) => stepName(step, "(exit)");
const contextName = (steps) => steps.map((step) => stepName(step, "(start)")).join(" → ") || "(anywhere)";
