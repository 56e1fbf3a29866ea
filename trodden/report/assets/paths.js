// The path explorer: a page with its flow, and one path with its trend and seasons.

function explorePaths({ axis, marks, hours, weekdays, naming, limits, pages, contexts, paths }) {
  const MOST_LINES = 4;
  const MOST_FLOWS = 7;
  const MOST_MATCHES = 8;
  const MOST_LISTED = 60;

  for (const path of paths) {
    path.context = contexts[path.context];
    path.visits = sum(path.counts);
    path.names = [...sourceNames(path.context.steps), targetName(path.target)];
  }
  paths.sort((a, b) => b.visits - a.visits);
  const own = paths.filter((path) => !path.context.steps.length && pages.includes(path.target));
  const pageNamed = new Map(own.map((page) => [page.names[0], page]));
  const pageAddress = (name, choices) => (pageNamed.has(name) ? address("paths", null, { page: name, ...choices }) : null);
  const pathName = (path) => `${contextName(path.context.steps)} → ${targetName(path.target)}`;
  const line = (name, path) => shareLine(name, path.counts, path.context.counts);
  const same = (some, others) => JSON.stringify(some) === JSON.stringify(others);
  const select = (key) => byId("paths").querySelector(`[name=${key}]`);
  const search = byId("search");
  let shownName;

  function listMatches() {
    const matches = matchingPages([...pageNamed.keys()], search.value, naming);
    const chip = (name) => html("a", { href: pageAddress(name), "aria-current": name === shownName ? "page" : null }, name);
    const more = matches.length - MOST_MATCHES;
    const none = `No page here matches. The report has up to ${count(limits.pages)}, each with ${count(limits.min_visits)} visits or more.`;
    const note = more > 0 ? `and ${count(more)} more` : matches.length ? "" : none;
    byId("matches").replaceChildren(...matches.slice(0, MOST_MATCHES).map(chip), html("span", { class: "hint" }, note));
    return matches;
  }

  function whyNone(where) {
    if (!limits.order) return "The settings keep single pages and no steps between them: paths.order is 0.";
    const windows = limits.min_windows > 1 ? `, in ${limits.min_windows} windows` : "";
    return `No one step ${where} this page was taken ${count(limits.min_visits)} times${windows}, which a path needs to be kept.`;
  }

  function showPage(_, choices) {
    const page = choices.has("page") ? pageNamed.get(choices.get("page")) : own[0];
    if (!page) return `That page is not among the ${count(pageNamed.size)} in this report.`;
    [shownName] = page.names;
    listMatches();
    const into = paths.filter((path) => path.target === page.target && path !== page);
    const onward = paths.filter((path) => path.context.steps.at(-1) === page.target);
    byId("page-name").textContent = shownName;
    byId("page-views").textContent = counted(page.visits, "view");
    const [sources, targets] = [flows(page, into, 0), flows(page, onward, 1)];
    const isAlone = !into.length && !onward.length;
    if (isAlone || !page.visits) byId("flow").replaceChildren(remark(isAlone ? whyNone("to or from") : "This page had no views in the days of this report."));
    else drawFlow(byId("flow"), page.visits, sources, targets);
    byId("page-charts").hidden = isAlone;

    const ways = distinct(onward.map((path) => path.context)).sort((a, b) => sum(b.counts) - sum(a.counts));
    const way = ways.find((each) => same(sourceNames(each.steps), choices.getAll("after"))) ?? ways[0];
    const lengths = distinct(into.map((path) => path.context.steps.length)).sort((a, b) => a - b);
    const length = lengths.find((each) => `${each}` === choices.get("steps")) ?? lengths[0];
    const choose = (changed) => pageAddress(shownName, { after: choices.getAll("after"), steps: choices.get("steps"), ...changed });
    offer(select("after"), ways, way, (each) => contextName(each.steps), (each) => choose({ after: sourceNames(each.steps) }));
    const lengthName = (each) => (each === 1 ? "the step before" : `the ${each} steps before`);
    offer(select("steps"), lengths, length, lengthName, (steps) => choose({ steps }));
    drawLines("targets", "from", onward.filter((path) => path.context === way), (path) => targetName(path.target));
    drawLines("sources", "to", into.filter((path) => path.context.steps.length === length), (path) => contextName(path.context.steps));

    const listed = distinct([page, ...onward, ...into]).sort((a, b) => b.visits - a.visits).slice(0, MOST_LISTED);
    const item = (path) => html("li", {}, html("a", { href: address("path", null, { step: path.names }) }, pathName(path)), " ", html("small", {}, counted(path.visits, "visit")));
    byId("path-count").textContent = `${counted(listed.length, "path")} through this page, each over time`;
    byId("page-paths").replaceChildren(...listed.map(item));
    return byId("paths");
  }

  /** The commonest single steps, named by their first page (side 0) or their second. */
  function flows(page, some, side) {
    const named = some
      .filter((path) => path.names.length === 2 && path.visits)
      .slice(0, MOST_FLOWS)
      .map(({ names, visits }) => (names[side] === shownName ? { name: "(this page)", visits } : { name: names[side], visits, href: pageAddress(names[side]) }));
    const rest = page.visits - sum(named.map((flow) => flow.visits));
    return rest > 0 ? [...named, { name: named.length ? "(all else)" : "(no step is common enough to name)", visits: rest }] : named;
  }

  function drawLines(id, where, drawn, nameOf) {
    const lines = drawn.slice(0, MOST_LINES).map((path) => line(nameOf(path), path));
    for (const part of byId(id).parentElement.querySelectorAll(":scope > :not([id])")) part.hidden = !lines.length;
    if (lines.length) drawChart(byId(id), { title: `Steps ${where} ${shownName}`, axis, marks, lines, named: true });
    else byId(id).replaceChildren(remark(whyNone(where)));
  }

  function showPath(_, choices) {
    const path = paths.find((each) => same(each.names, choices.getAll("step")));
    if (!path) return "That path is not in this report.";
    const whole = sum(path.context.counts);
    const those = path.context.steps.length ? `visits to ${contextName(path.context.steps)}` : "steps on the site";
    byId("path-name").textContent = pathName(path);
    byId("path-share").textContent = `Of ${count(whole)} ${those}, ${count(path.visits)} led to ${path.names.at(-1)}: ${percent(path.visits / (whole || 1))}.`;
    const links = distinct(path.names).filter((name) => pageNamed.has(name)).map((name) => html("a", { href: pageAddress(name) }, name));
    byId("path-pages").replaceChildren(...(links.length ? links : [html("a", { href: "#paths" }, "Paths")]));

    const [shaded, trend] = [path.marks ?? [], path.trend ? [{ name: "trend", values: path.trend, look: "reference" }] : []];
    drawChart(byId("one-path"), { title: pathName(path), axis, marks: [...marks, ...shaded], lines: [line("share", path), ...trend], height: 280 });
    const incident = ({ incident: id }) => html("a", { href: address("incident", id) }, byId(`incident/${id}`).querySelector("h1").textContent);
    byId("path-incidents").replaceChildren(...shaded.flatMap((mark) => ["Shaded: ", incident(mark), ". "]));

    for (const [season, seasonAxis] of Object.entries({ daily: hours, weekly: weekdays })) {
      byId(season).parentElement.hidden = !path[season];
      if (!path[season]) continue;
      const { effect, noise } = path[season];
      drawChart(byId(season), {
        title: `The ${season} pattern`,
        axis: seasonAxis,
        lines: [{ name: "against the trend", values: effect }],
        band: { name: "what chance gives", low: noise.map((size) => -size), high: noise },
        unit: "points",
        height: 170,
      });
    }
    byId("no-seasons").hidden = Boolean(path.daily || path.weekly);
    byId("no-seasons").textContent = path.trend
      ? "No daily or weekly pattern shows. One needs two days in batches under a day, or two weeks, and a share that varies."
      : `The report has trends and patterns for the ${count(limits.trends)} most visited paths only. The command trodden decompose has this one's.`;
    return byId("path");
  }

  search.oninput = listMatches;
  byId("finder").onsubmit = (event) => {
    event.preventDefault();
    const [best] = listMatches();
    if (best != null) location.hash = pageAddress(best);
  };
  VIEWS.set("paths", showPage).set("path", showPath);
}

if (DATA.paths) explorePaths(DATA.paths);
