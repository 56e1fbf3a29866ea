// The data's age, by the reader's own clock: a report that is no longer renewed must not give an all-clear.

function tellAge() {
  const HOUR = 3_600_000;
  const hours = (Date.now() - DATA.end) / HOUR;
  if (hours >= 1) {
    const [size, unit] = hours < 48 ? [hours, "hour"] : hours < 24 * 90 ? [hours / 24, "day"] : [hours / 730, "month"];
    byId("age").textContent = `, ${counted(Math.floor(size), unit)} ago`;
  }
  if (DATA.stale_from == null || Date.now() < DATA.stale_from) return;
  const verdict = byId("verdict");
  byId("stale").hidden = false;
  if (verdict.classList.replace("good", "doubtful")) verdict.textContent = "The data is out of date";
}

if (DATA.end) tellAge();
