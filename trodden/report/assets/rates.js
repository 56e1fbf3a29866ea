// A table of rates with their likely ranges, for click rates and for a funnel by attribute.

/** rows = [{name, part, whole, low, high, adjusted?, lift?}]. The first is that of all together. */
function rateTable(rows, title, unit) {
  const [all] = rows;
  const overall = all.part / all.whole;
  const widest = Math.max(...rows.map((row) => row.high));
  const at = (share) => `${(100 * share) / widest}%`;
  const isAdjusted = "adjusted" in all;

  function tableRow(row) {
    const seen = row.part / row.whole;
    const isSure = row.low > overall || row.high < overall;
    return html(
      "tr",
      { class: row === all ? "total" : null },
      html("th", {}, row.name),
      html("td", {}, html("b", {}, percent(seen)), " ", html("small", {}, `${count(row.part)} of ${count(row.whole)}`)),
      html(
        "td",
        {},
        html(
          "span",
          {},
          isAdjusted && [html("b", {}, percent(row.adjusted)), " "],
          html("small", {}, `${percent(row.low)} to ${percent(row.high)}`),
        ),
        html(
          "div",
          { class: "interval", "aria-hidden": true },
          html("i", { class: "usual", style: { left: at(overall) } }),
          html("i", { class: "reach", style: { left: at(row.low), width: at(row.high - row.low) } }),
          html("i", { class: "dot", style: { left: at(row.adjusted ?? seen) } }),
        ),
      ),
      html("td", { class: `number ${isSure ? "strong" : "faint"}` }, row !== all && overall > 0 && times(row.lift ?? seen / overall)),
    );
  }

  const headings = [title, `Seen, in ${unit}`, isAdjusted ? "Adjusted, and likely range" : "Likely range"];
  return html(
    "table",
    { class: "rows" },
    html("thead", {}, html("tr", {}, headings.map((text) => html("th", {}, text)), html("th", { class: "number" }, "Lift"))),
    html("tbody", {}, rows.map(tableRow)),
  );
}
