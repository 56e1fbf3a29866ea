// Click rates: choose a page and an event, then compare the paths that led to the page.

function showClicks({ axis, views, first, events, most_views, fewest_events }, choices) {
  const WITHIN = { session: "later in the session", step: "before the next step" };
  const section = byId("clicks");
  const keysOf = (view) => ({ page: targetName(view.page), event: view.event, within: view.within });

  // Each list is whole whatever the others say, so that one choice never changes another.
  const lists = { page: distinct(views.map((view) => targetName(view.page))), event: events, within: Object.keys(WITHIN) };
  const chosen = Object.fromEntries(Object.entries(keysOf(views[first])).map(([key, value]) => [key, choices.get(key) ?? value]));
  if (Object.keys(lists).some((key) => !lists[key].includes(chosen[key]))) return "Those click rates are not in this report.";
  for (const [key, values] of Object.entries(lists)) {
    const label = (value) => (key === "within" ? WITHIN[value] : value);
    offer(section.querySelector(`[name=${key}]`), values, chosen[key], label, (value) => address("clicks", null, { ...chosen, [key]: value }));
  }

  const view = views.find((each) => Object.entries(keysOf(each)).every(([key, value]) => value === chosen[key]));
  byId("click-charts").hidden = byId("click-legend").hidden = !view;
  if (!view) {
    const why = `${chosen.page} was followed by ${chosen.event} ${WITHIN[chosen.within]} fewer than ${fewest_events} times: too few to compare.`;
    byId("click-rates").replaceChildren(remark(why));
    return section;
  }

  const nameOf = (row) => (row.context.length ? contextName(row.context) : "Anywhere");
  const rows = view.rows.map((row) => ({ ...row, name: nameOf(row), part: row.events, whole: row.visits, adjusted: row.rate }));
  byId("click-rates").replaceChildren(rateTable(rows, `To ${chosen.page} from`, view.within === "step" ? "views" : "sessions"));

  const [all, ...leading] = rows.filter((row) => row.over_time).map((row) => shareLine(row.name, row.over_time.events, row.over_time.visits));
  drawChart(byId("click-time"), { title: "The rate over time", axis, lines: [...leading, { ...all, look: "reference" }], dots: true });

  const { view: numbers, events: followed, visits, rate, low, high } = view.fatigue;
  const short = numbers.map((number) => `${number}${number === most_views ? "+" : ""}`);
  drawChart(byId("click-fatigue"), {
    title: "The rate on repeated views",
    axis: { labels: short.map((text) => `View ${text}`), ticks: short.map((text, index) => [index, text]) },
    lines: [{ name: "adjusted rate", values: rate, notes: visits.map((whole, at) => `seen: ${count(followed[at])} of ${count(whole)}`) }],
    band: { name: "likely range", low, high },
    dots: true,
  });
  return section;
}

if (DATA.clicks) VIEWS.set("clicks", (_, choices) => showClicks(DATA.clicks, choices));
