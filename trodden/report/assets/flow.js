// The flow into and out of a page: ribbons as wide as their share of its views.

const FLOW = { thickness: 150, gap: 25, node: 8, top: 44 };

/** `sources` and `targets` are lists of {name, visits, open?}, and each adds up to `views` or less. */
function drawFlow(holder, views, sources, targets) {
  const plot = html("div");
  holder.replaceChildren(plot);
  fitWidth(plot, (width) => {
    const height =
      FLOW.top + FLOW.thickness + FLOW.gap * (Math.max(sources.length, targets.length, 1) - 1) + 4;
    const pageTop = (FLOW.top + height - FLOW.thickness) / 2;
    const side = (flows, edge, title) => flowSide(flows, { views, edge, title, width, pageTop });
    const page = { x: (width - FLOW.node) / 2, y: pageTop, width: FLOW.node, height: FLOW.thickness, rx: 2 };
    plot.replaceChildren(
      svg(
        "svg",
        { class: "flow", width, height },
        side(sources, 0, "Came from"),
        side(targets, width, "Went on to"),
        svg("rect", { class: "page", ...page }),
      ),
    );
    for (const name of plot.querySelectorAll(".name")) fitLabel(name, width / 2 - FLOW.node);
  });
}

function fitLabel(name, room) {
  const whole = name.textContent;
  for (
    let length = Math.min(whole.length, 90);
    length > 4 && name.parentNode.getComputedTextLength() > room;
    length--
  ) {
    name.textContent = shorten(whole, length);
  }
}

function flowSide(flows, { views, edge, title, width, pageTop }) {
  const inward = edge ? -1 : 1;
  const [outer, inner] = [edge + inward * FLOW.node, (width - inward * FLOW.node) / 2];
  // Ribbons run level under their labels, and only then bend to the page.
  const level = outer + (inner - outer) * 0.55;
  const bend = (level + inner) / 2;
  const text = { x: edge, "text-anchor": edge ? "end" : "start" };
  let [top, joined] = [FLOW.top, pageTop];

  const ribbons = flows.map((flow) => {
    const thick = (FLOW.thickness * flow.visits) / views;
    const drawn = Math.max(thick, 1);
    const outline =
      `M${outer} ${top}H${level}C${bend} ${top} ${bend} ${joined} ${inner} ${joined}v${drawn}` +
      `C${bend} ${joined + drawn} ${bend} ${top + drawn} ${level} ${top + drawn}H${outer}Z`;
    const onkeydown = (event) => event.key === "Enter" && flow.open();
    const ribbon = svg(
      "g",
      flow.open
        ? { class: "ribbon link", role: "link", tabindex: 0, onclick: flow.open, onkeydown }
        : { class: "ribbon" },
      svg("title", {}, `${flow.name}: ${count(flow.visits)} of ${count(views)} views`),
      svg("path", { d: outline }),
      svg("rect", { x: Math.min(edge, outer), y: top, width: FLOW.node, height: drawn }),
      svg(
        "text",
        { ...text, y: top - 5 },
        svg("tspan", { class: "share" }, `${percent(flow.visits / views)} `),
        svg("tspan", { class: "name" }, flow.name),
      ),
    );
    top += thick + FLOW.gap;
    joined += thick;
    return ribbon;
  });
  return [svg("text", { ...text, y: 12, class: "side" }, title), ...ribbons];
}
