// A funnel's rate over time and by attribute: for the whole of it, or for one step.

function showFunnel({ name, unit, steps, axis, period, groups }, choices) {
  const MOST_LINES = 4;
  const LEAST_DRAWN = 0.1;
  const section = byId(`funnel/${name}`);
  const select = (key) => section.querySelector(`[name=${key}]`);
  if (!select("step")) return section;

  // Steps are counted from 1. With none chosen, it is from the first to the last.
  const numbers = [null, ...range(steps.length > 2 ? steps.length - 1 : 0).map((index) => index + 2)];
  const attributes = distinct(groups.map((group) => group.attribute));
  const step = numbers.find((each) => `${each}` === choices.get("step")) ?? null;
  const by = attributes.find((each) => each === choices.get("by")) ?? null;
  const brief = (index) => shorten(steps[index].replace(/^event:/, ""), 16);
  const stepLabel = (each) => (each ? `${brief(each - 2)} → ${brief(each - 1)}` : "all the way");
  const byLabel = (each) => (each == null ? period : `${period} and ${each}`);
  offer(select("step"), numbers, step, stepLabel, (step) => address("funnel", name, { by, step }));
  offer(select("by"), attributes, by, byLabel, (by) => address("funnel", name, { by, step }));

  const [from, to] = step ? [step - 2, step - 1] : [0, steps.length - 1];
  const [everyone] = groups;
  const sliced = by == null ? [] : groups.filter((group) => group.attribute === by && sum(group.reached[from]));
  const nameOf = (group) => (group === everyone ? "Everyone" : group.value);
  const line = (group) => shareLine(nameOf(group), group.reached[to], group.reached[from]);
  // A rare value's line is all noise, so it has only its row.
  const isCommon = (group) => sum(group.reached[from]) >= LEAST_DRAWN * sum(everyone.reached[from]);
  const drawn = sliced.filter((group, index) => index < 2 || isCommon(group)).slice(0, MOST_LINES);
  drawChart(section.querySelector(".over-time"), {
    title: `The share of ${unit} that goes from ${steps[from]} to ${steps[to]}`,
    axis,
    lines: (drawn.length ? drawn : [everyone]).map(line),
    named: sliced.length > 0,
  });

  const row = (group) => ({
    name: nameOf(group),
    part: sum(group.reached[to]),
    whole: sum(group.reached[from]),
    low: group.low[step ? to : 0],
    high: group.high[step ? to : 0],
  });
  section.querySelector(".rates").replaceChildren(sliced.length ? rateTable([everyone, ...sliced].map(row), by, unit) : "");
  return section;
}

VIEWS.set("funnel", (name, choices) => {
  const funnel = DATA.funnels.find((each) => each.name === name);
  return funnel && showFunnel(funnel, choices);
});
if (DATA.funnels.length) VIEWS.set("funnels", (_, choices) => showFunnel(DATA.funnels[0], choices));
