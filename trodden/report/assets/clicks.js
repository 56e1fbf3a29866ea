// Click rates: choose a page and an event, then compare the paths that led to the page.

function exploreClicks({ axis, views, first, most_views }) {
  const WITHIN = { step: "before the next step", session: "later in the session" };
  const distinct = (values) => [...new Set(values)];
  let shown = views[first];

  /** Each choice narrows the next, and keeps what was chosen before where it can. */
  function choose(wanted) {
    const narrow = (id, candidates, key, label, next) => {
      const show = (value) => next(candidates.filter((view) => view[key] === value));
      offer(byId(id), distinct(candidates.map((view) => view[key])), label, show, shown[key]);
    };
    shown = wanted;
    narrow("click-page", views, "page", targetName, (ofPage) =>
      narrow("click-event", ofPage, "event", String, (ofEvent) =>
        narrow(
          "click-within",
          ofEvent,
          "within",
          (within) => WITHIN[within],
          ([view]) => show(view),
        ),
      ),
    );
  }

  const nameOf = (row) => (row.context.length ? contextName(row.context) : "All paths");

  function show(view) {
    shown = view;
    const [page] = view.rows;
    const widest = Math.max(...view.rows.map((row) => row.high));
    byId("click-unit").textContent = view.within === "step" ? "Views" : "Arrivals";
    byId("click-rows").replaceChildren(...view.rows.map((row) => tableRow(row, page.rate, widest)));

    const lines = view.rows
      .filter((row) => row.over_time)
      .map((row) => ({
        ...shareLine(nameOf(row), row.over_time.events, row.over_time.visits),
        values: row.over_time.rate,
      }));
    drawChart(byId("click-time"), {
      axis,
      lines: [...lines.slice(1), { ...lines[0], look: "reference" }],
      dots: true,
    });

    const { view: numbers, events, visits, rate, low, high } = view.fatigue;
    const short = numbers.map((number) => `${number}${number === most_views ? "+" : ""}`);
    drawChart(byId("click-fatigue"), {
      axis: { labels: short.map((text) => `View ${text}`), ticks: short.map((text, index) => [index, text]) },
      lines: [{ ...shareLine("rate", events, visits), values: rate }],
      band: { name: "95% interval", low, high },
      dots: true,
    });
  }

  function tableRow(row, pageRate, widest) {
    const at = (share) => `${(100 * share) / widest}%`;
    const number = (text, look = "") => html("td", { class: `number ${look}` }, text);
    const interval = `${percent(row.low)} to ${percent(row.high)}`;
    const unsure = row.context.length && row.low <= pageRate && pageRate <= row.high;
    return html(
      "tr",
      { class: row.context.length ? null : "total" },
      html("td", { class: "name" }, nameOf(row)),
      number(count(row.visits)),
      number(count(row.events), "wide"),
      number(percent(row.rate)),
      html(
        "td",
        { class: "wide" },
        html(
          "div",
          { class: "interval", role: "img", "aria-label": interval, title: interval },
          html("i", { class: "usual", style: { left: at(pageRate) } }),
          html("i", { class: "reach", style: { left: at(row.low), width: at(row.high - row.low) } }),
          html("i", { class: "dot", style: { left: at(row.rate) } }),
        ),
      ),
      number(row.context.length ? times(row.lift) : "", unsure ? "faint" : "strong"),
    );
  }

  for (const link of document.querySelectorAll("[data-clicks]"))
    link.onclick = () => choose(views[link.dataset.clicks]);
  choose(shown);
}

if (DATA.clicks) exploreClicks(DATA.clicks);
