// The path explorer: find a page, then see its flow and the three views of its paths over time.

function explorePaths({ axis, marks, hours, weekdays, contexts, paths }) {
  const MOST_LINES = 5;
  const MOST_RIBBONS = 7;
  const MOST_MATCHES = 10;

  for (const path of paths) {
    path.context = contexts[path.context];
    path.visits = sum(path.counts);
  }
  paths.sort((a, b) => b.visits - a.visits);
  const pages = paths.filter((path) => !path.context.steps.length && path.target !== EDGE);
  const pathName = (path) => `${contextName(path.context.steps)} → ${targetName(path.target)}`;
  const line = (name, path) => shareLine(name, path.counts, path.context.counts);
  const search = byId("search");
  let shown;

  function listMatches() {
    const words = search.value.toLowerCase().split(/\s+/);
    const name = (page) => targetName(page.target).toLowerCase();
    const exact = (page) => name(page) === search.value.trim().toLowerCase();
    const matches = pages
      .filter((page) => words.every((word) => name(page).includes(word)))
      .sort((a, b) => exact(b) - exact(a));
    const chip = (page) =>
      html(
        "button",
        { "aria-pressed": page === shown, title: targetName(page.target), onclick: () => showPage(page) },
        shorten(targetName(page.target), 48),
      );
    const more = matches.length - MOST_MATCHES;
    const remark =
      more > 0 ? `and ${count(more)} more` : matches.length ? "" : "No page in this report matches.";
    byId("matches").replaceChildren(...matches.slice(0, MOST_MATCHES).map(chip), html("span", {}, remark));
    return matches;
  }

  function showPage(page, chosen) {
    shown = page;
    listMatches();
    const into = paths.filter((path) => path.target === page.target && path !== page);
    const onward = paths.filter((path) => path.context.steps.at(-1) === page.target);
    const direct = (path) => path.context.steps.length === 1;
    byId("page-name").textContent = targetName(page.target);
    byId("page-views").textContent = `${count(page.visits)} views`;
    drawFlow(
      byId("flow"),
      page.visits || 1,
      ribbons(page, into.filter(direct), (path) => path.context.steps[0], "(start)"),
      ribbons(page, onward.filter(direct), (path) => path.target, "(exit)"),
    );

    const ways = [...new Set(onward.map((path) => path.context))].sort(
      (a, b) => sum(b.counts) - sum(a.counts),
    );
    const showWay = (way) =>
      drawLines(
        "targets",
        onward.filter((path) => path.context === way),
        (path) => targetName(path.target),
      );
    offer(byId("context"), ways, (way) => contextName(way.steps), showWay, chosen?.context);
    const lengths = [...new Set(into.map((path) => path.context.steps.length))].sort((a, b) => a - b);
    const showLength = (length) =>
      drawLines(
        "contexts",
        into.filter((path) => path.context.steps.length === length),
        (path) => contextName(path.context.steps),
      );
    offer(
      byId("length"),
      lengths,
      (length) => (length === 1 ? "the step before" : `the ${length} steps before`),
      showLength,
    );
    offer(byId("path"), [...new Set([...onward, ...into, page])], pathName, showPath, chosen);
  }

  function ribbons(page, flows, stepOf, edge) {
    const named = flows
      .slice(0, MOST_RIBBONS)
      .filter((path) => path.visits)
      .map((path) => {
        const next = pages.find((each) => each.target === stepOf(path));
        if (next === page) return { name: "(this page)", visits: path.visits };
        return {
          name: stepName(stepOf(path), edge),
          visits: path.visits,
          open: next && (() => showPage(next)),
        };
      });
    const rest = page.visits - sum(named.map((flow) => flow.visits));
    return rest > 0 ? [...named, { name: "(all else)", visits: rest }] : named;
  }

  function drawLines(id, drawn, nameOf) {
    const lines = drawn.slice(0, MOST_LINES).map((path) => line(nameOf(path), path));
    if (lines.length) drawChart(byId(id), { axis, marks, lines, named: true });
    else
      byId(id).replaceChildren(
        html("p", { class: "empty" }, "No path here is common enough to be in this report."),
      );
  }

  function showPath(path) {
    const trend = path.trend ? [{ name: "trend", values: path.trend, look: "reference" }] : [];
    drawChart(byId("one-path"), { axis, marks, lines: [line("share", path), ...trend] });
    for (const [season, seasonAxis] of [
      ["daily", hours],
      ["weekly", weekdays],
    ]) {
      byId(season).parentElement.hidden = !path[season];
      if (!path[season]) continue;
      const { effect, noise } = path[season];
      drawChart(byId(season), {
        axis: seasonAxis,
        lines: [{ name: "against the trend", values: effect }],
        band: { name: "what chance gives", low: noise.map((size) => -size), high: noise },
        unit: "points",
        height: 160,
      });
    }
    byId("no-seasons").hidden = Boolean(path.daily || path.weekly);
  }

  search.oninput = listMatches;
  search.onkeydown = (event) => {
    const [best] = event.key === "Enter" ? listMatches() : [];
    if (best) showPage(best);
  };
  for (const link of document.querySelectorAll("[data-path]")) {
    const steps = (path) => [...path.context.steps, path.target];
    const path = paths.find((each) => steps(each).join() === link.dataset.path);
    const page =
      path &&
      pages.find(
        (each) =>
          each.target ===
          steps(path)
            .slice(-2)
            .find((step) => step !== EDGE),
      );
    link.hidden = !page;
    link.onclick = () => showPage(page, path);
  }
  showPage(pages[0]);
}

if (DATA.paths) explorePaths(DATA.paths);
