// One kind of chart: lines over labelled positions. Lines differ in dash as well as colour.
//
// chart = {axis: {labels, ticks: [[position, text]], positions?}, lines: [{name, values, look?, notes?}],
//          band?: {name, low, high}, marks?: [{first, last, name}], unit?, dots?, named?, height?}

const MARGIN = { top: 18, right: 14, bottom: 24, left: 44 };
const LETTER_WIDTH = 7;

const signed = (share) => `${share > 0 ? "+" : ""}${+(share * 100).toPrecision(3)}`.replace("-", "−");
// How a value reads on the axis, and in the tip.
const UNITS = {
  share: { brief: (share) => `${+(share * 100).toPrecision(3)}%`, full: percent },
  points: { brief: signed, full: (share) => `${signed(share)} points` },
  count: { brief: (value) => value.toLocaleString("en-US", { notation: "compact" }), full: count },
};

function drawChart(holder, chart) {
  const lines = chart.lines.map((line, index) => ({ look: `series-${index}`, ...line }));
  const plot = html("div", { class: "plot", tabindex: 0 });
  const unit = UNITS[chart.unit ?? "share"];
  const paint = () => paintPlot(plot, { ...chart, unit, lines: lines.filter((line) => !line.hidden) });
  holder.replaceChildren(plot, legend(lines, chart, paint));
  fitWidth(plot, paint);
}

function swatch(look) {
  const shape = look === "band" ? svg("rect", { width: 26, height: 10 }) : svg("path", { d: "M0 5H26" });
  return svg("svg", { class: `swatch ${look}`, width: 26, height: 10, "aria-hidden": true }, shape);
}

function legend(lines, { band, named }, paint) {
  if (lines.length === 1 && !band && !named) return "";
  const toggle = (line) => (event) => {
    line.hidden = !line.hidden;
    event.currentTarget.setAttribute("aria-pressed", !line.hidden);
    paint();
  };
  return html(
    "div",
    { class: "legend" },
    lines.map((line) =>
      html(
        "button",
        { "aria-pressed": true, title: "Show or hide", onclick: toggle(line) },
        swatch(line.look),
        line.name,
      ),
    ),
    band && html("span", {}, swatch("band"), band.name),
  );
}

/** Round values that enclose the data and zero, about four apart. */
function gridValues(chart) {
  const values = [
    ...chart.lines.map((line) => line.values),
    chart.band?.low ?? [],
    chart.band?.high ?? [],
  ].flat();
  const low = values.reduce((least, value) => Math.min(least, value), 0);
  const high = values.reduce((most, value) => Math.max(most, value), 0) || 0.01;
  const rough = (high - low) / (chart.height < 150 ? 2.5 : 4.5);
  const unit = 10 ** Math.floor(Math.log10(rough));
  const step = unit * [1, 2, 2.5, 5, 10].find((multiple) => multiple * unit >= rough);
  const first = Math.floor(low / step + 1e-9);
  return range(Math.ceil(high / step - 1e-9) - first + 1).map((index) => (first + index) * step);
}

/** The stretches of indices over which there are values. */
function stretches(values) {
  const found = [];
  values.forEach((value, index) => {
    if (value == null) return;
    if (values[index - 1] == null) found.push([]);
    found.at(-1).push(index);
  });
  return found;
}

function paintPlot(plot, chart) {
  const [width, height] = [plot.clientWidth, chart.height ?? 230];
  const grid = gridValues(chart);
  const positions = chart.axis.positions ?? range(chart.axis.labels.length);
  const ends = [...positions, ...chart.axis.ticks.map(([position]) => position)];
  const scale = (from, to, start, end) => (value) =>
    from === to ? (start + end) / 2 : +(start + ((value - from) / (to - from)) * (end - start)).toFixed(1);
  const x = scale(Math.min(...ends), Math.max(...ends), MARGIN.left, width - MARGIN.right);
  const y = scale(grid[0], grid.at(-1), height - MARGIN.bottom, MARGIN.top);
  const points = (values, indices) => indices.map((index) => [x(positions[index]), y(values[index])]);

  const picture = svg(
    "svg",
    {
      width,
      height,
      role: "img",
      "aria-label": `Chart of ${chart.lines.map((line) => line.name).join(", ")}`,
    },
    (chart.marks ?? []).map((mark) => markShape(mark, x, width, height)),
    grid.map((value) => gridLine(value, chart.unit.brief(value), y(value), width)),
    tickLabels(chart.axis.ticks, x, width, height),
    stretches(chart.band?.high ?? []).map((indices) => {
      const outline = [...points(chart.band.high, indices), ...points(chart.band.low, indices).reverse()];
      return svg("polygon", { class: "band", points: outline.join(" ") });
    }),
    chart.lines.toReversed().map((line) => {
      const pieces = stretches(line.values).map((indices) => points(line.values, indices));
      const dots = pieces.filter((piece) => piece.length === 1 || (chart.dots && line.look !== "reference"));
      return svg(
        "g",
        { class: line.look },
        svg("path", { d: pieces.map((piece) => `M${piece.join("L")}`).join("") }),
        dots.flat().map(([cx, cy]) => svg("circle", { cx, cy, r: 3 })),
      );
    }),
  );
  plot.replaceChildren(picture);
  followPointer(plot, picture, chart, positions.map(x), height);
}

function gridLine(value, label, at, width) {
  return svg(
    "g",
    { class: value === 0 ? "grid zero" : "grid" },
    svg("line", { x1: MARGIN.left, x2: width - MARGIN.right, y1: at, y2: at }),
    svg("text", { x: MARGIN.left - 6, y: at + 4, "text-anchor": "end" }, label),
  );
}

/** A label centred on `at`, moved in where it would be cut off. */
function labelAt(text, at, top, width) {
  const half = (text.length * LETTER_WIDTH) / 2 + 3;
  return svg(
    "text",
    { x: Math.max(half, Math.min(at, width - half)), y: top, "text-anchor": "middle" },
    text,
  );
}

function tickLabels(ticks, x, width, height) {
  const room = LETTER_WIDTH * Math.max(...ticks.map(([, text]) => text.length)) + 12;
  const gap = ticks.length > 1 ? x(ticks[1][0]) - x(ticks[0][0]) : room;
  const stride = [1, 2, 3, 7, 14, 28].find((each) => each * gap >= room) ?? ticks.length;
  return ticks
    .filter((_, index) => index % stride === 0)
    .map(([position, text]) => labelAt(text, x(position), height - 6, width));
}

function markShape(mark, x, width, height) {
  const left = Math.max(x(mark.first - 0.5), MARGIN.left);
  const right = Math.min(x(mark.last + 0.5), width - MARGIN.right);
  const tall = height - MARGIN.top - MARGIN.bottom;
  return svg(
    "g",
    { class: `mark ${mark.look}` },
    svg("rect", { x: left, y: MARGIN.top, width: Math.max(right - left, 2), height: tall }),
    mark.name && labelAt(mark.name, (left + right) / 2, MARGIN.top - 5, width),
  );
}

/** Show the values under the pointer, a finger or the arrow keys. */
function followPointer(plot, picture, chart, xs, height) {
  const cursor = svg("line", { class: "cursor", y1: MARGIN.top, y2: height - MARGIN.bottom });
  const tip = html("div", { class: "tip", role: "status" });
  let shown = xs.length;
  const show = (index) => {
    shown = Math.max(0, Math.min(index, xs.length - 1));
    picture.append(fill(cursor, { x1: xs[shown], x2: xs[shown] }, []));
    tip.replaceChildren(html("b", {}, chart.axis.labels[shown]), ...tipRows(chart, shown));
    plot.append(tip);
    const beside = xs[shown] < plot.clientWidth / 2 ? xs[shown] + 12 : xs[shown] - 12 - tip.offsetWidth;
    tip.style.left = `${Math.max(0, Math.min(beside, plot.clientWidth - tip.offsetWidth))}px`;
  };
  plot.onpointermove = plot.onpointerdown = (event) => {
    const distances = xs.map((at) => Math.abs(at - event.clientX + plot.getBoundingClientRect().left));
    show(distances.indexOf(Math.min(...distances)));
  };
  plot.onkeydown = (event) => {
    const move = { ArrowLeft: -1, ArrowRight: 1 }[event.key];
    if (move) show(shown + move);
  };
  plot.onmouseleave = plot.onblur = () => [cursor, tip].forEach((node) => node.remove());
}

function tipRows(chart, index) {
  const word = (value) => (value == null ? "no visits" : chart.unit.full(value));
  const row = (look, name, value, note) =>
    html(
      "div",
      {},
      swatch(look),
      html("span", {}, shorten(name, 44)),
      html("b", {}, value),
      html("small", {}, note),
    );
  const rows = chart.lines.map((line) =>
    row(line.look, line.name, word(line.values[index]), line.notes?.[index]),
  );
  const band = chart.band;
  if (band?.high[index] == null) return rows;
  return [...rows, row("band", band.name, `${word(band.low[index])} to ${word(band.high[index])}`)];
}

/** A line of `parts` out of `wholes`, whose tip gives both numbers. */
function shareLine(name, parts, wholes) {
  return {
    name,
    values: parts.map((part, index) => (wholes[index] ? part / wholes[index] : null)),
    notes: parts.map((part, index) => (wholes[index] ? `${count(part)} of ${count(wholes[index])}` : null)),
  };
}

// Charts that need no choosing come ready to draw.
for (const holder of document.querySelectorAll("[data-chart]"))
  drawChart(holder, DATA.charts[holder.dataset.chart]);
