import json
import re
from collections import Counter

import pytest
from playwright.sync_api import expect

import trodden
from tests.site import EVERY_PATH, at
from trodden.report import choice, compose

MARKUP = "</script><img src=x onerror=alert(1)>"


def written(site):
    site.cli("report", "-o", site.folder / "report.html")
    return site.folder / "report.html"


def data_of(report):
    return json.loads(re.search(r'type="application/json">(.*?)</script>', report.read_text(), re.DOTALL)[1])


def counts_of(report):
    """{(context..., target): (counts, context counts)}, by period."""
    data = data_of(report)
    names, contexts = [*data["steps"], None], data["paths"]["contexts"]
    return {
        tuple(names[step] for step in [*contexts[path["context"]]["steps"], path["target"]]): (
            path["counts"],
            contexts[path["context"]]["counts"],
        )
        for path in data["paths"]["paths"]
    }


def visits(day, pages, sessions, event=None):
    """Each session takes the pages a minute apart, and may end with an event."""
    happenings = [(page, "page") for page in pages] + ([("", event)] if event else [])
    return [
        (f"{day}{pages}{number}", at(day, f"12:{minute:02}"), *happening)
        for number in range(sessions)
        for minute, happening in enumerate(happenings)
    ]


def test_markup_in_names_shows_as_text(site, opened):
    site.configure(f'{EVERY_PATH}batch = "1d"')
    rows = []
    for day in range(1, 22):
        broken = day == 19
        rows += visits(day, ["/", MARKUP, "/next"], 5 if broken else 60, MARKUP)
        rows += visits(day, ["/", MARKUP], 75 if broken else 20) + visits(day, ["/other", MARKUP], 80)
    site.write("log.csv", rows)
    (site.logs / "<img src=x>.csv.gz").write_bytes(b"\x1f\x8b damaged")
    site.cli("run", "--only", "anomalies", status=1)

    page = opened(written(site))
    expect(page.locator(".incident summary").first).to_contain_text(MARKUP)
    expect(page.locator(".findings")).to_contain_text(MARKUP)
    expect(page.locator("#health")).to_contain_text("<img src=x>.csv.gz")
    page.fill("#search", "<img")
    page.get_by_role("button", name=MARKUP).first.click()
    expect(page.locator("#page-name")).to_have_text(MARKUP)
    page.locator("#contexts .plot").hover()
    expect(page.locator("#contexts .tip")).to_be_visible()
    expect(page.locator("img")).to_have_count(0)


@pytest.mark.parametrize(
    "setting", ['batch = "1m"', 'batch = "1d"', 'batch = "7d"', "order = 0", "exits = false"]
)
def test_series_equal_the_paths_command(site, opened, setting):
    site.configure(f'timezone = "Asia/Kolkata"\n{EVERY_PATH}{setting}\nshards = 3')
    site.write(
        "log.csv", visits(1, ["/a", "/b", "/a"], 3) + visits(2, ["/b"], 2) + visits(12, ["/a", "/c"], 4)
    )
    site.run()
    report = written(site)
    expected = {
        (*row["context"], row["target"]): (row["count"], row["context_count"])
        for row in site.rows("paths", "--by", "total")
    }
    assert {path: tuple(map(sum, series)) for path, series in counts_of(report).items()} == expected
    expect(opened(report).locator("#page-views")).to_have_text("10 views")


@pytest.mark.parametrize(
    "rows",
    [[], [("u", at(1), "/a", "page")], [("u", at(1), "hat", "purchase")]],
    ids=["no rows", "one page view", "no steps"],
)
def test_an_empty_section_says_how_to_fill_it(site, opened, rows):
    site.configure("")
    site.write("log.csv", rows)
    site.cli("run")
    page = opened(site.store / "report.html")
    advice = {
        "changes": "[Tt]oo little|run",
        "paths": "min_visits",
        "clicks": "type",
        "campaigns": "conversion",
    }
    for section, words in advice.items():
        expect(page.locator(f"#{section} .empty")).to_contain_text(re.compile(words))


def test_a_campaign_without_a_model_says_why(site, opened):
    site.configure(f'{EVERY_PATH}[[campaign]]\nname = "typo"\nconversion = {{ type = "purchse" }}')
    site.write("log.csv", [row for day in range(1, 20) for row in visits(day, ["/a"], 2, "purchase")])
    trodden.run(config=site.config)
    expect(opened(site.store / "report.html").locator("#campaigns .warning")).to_contain_text("purchase")


def test_it_says_what_it_left_out(site, monkeypatch):
    monkeypatch.setattr(choice, "PAGES", 2)
    monkeypatch.setattr(choice, "NEIGHBOURS", 1)
    monkeypatch.setattr(choice, "LONGER_PATHS", 1)
    monkeypatch.setattr(compose, "DAYS", 5)
    site.configure(f"{EVERY_PATH}shards = 4")
    rows = (
        visits(1, ["/a"], 1) + visits(9, ["/a", "/b"], 9) + visits(9, ["/a", "/c"], 2) + visits(9, ["/d"], 1)
    )
    site.write("log.csv", rows)
    site.run()
    report = written(site)
    shown = {path: sum(counts) for path, (counts, _) in counts_of(report).items()}
    assert Counter(map(len, shown)) == {1: 3, 2: 3, 3: 1}
    assert (
        shown.items() >= {("/a",): 11, ("/b",): 9, (None, "/a"): 11, ("/a", "/b"): 9, ("/b", None): 9}.items()
    )
    assert f"{len(site.totals()) - 7} of the {len(site.totals())} kept paths" in report.read_text()
    assert "before the newest 5 days" in report.read_text()


def test_a_muted_incident_is_left_out_and_counted(site):
    rows = []
    for day in range(1, 22):
        rows += visits(day, ["/a", "/b"], 5 if day == 19 else 60) + visits(
            day, ["/a"], 75 if day == 19 else 20
        )
    site.write("log.csv", rows)
    site.configure(f'{EVERY_PATH}batch = "1d"')
    site.cli("run", "--only", "anomalies")
    (incident,) = site.rows("anomalies")
    assert incident["id"] in written(site).read_text()
    observed, expected = next(chart for chart in data_of(written(site))["charts"] if "band" in chart)["lines"]
    assert observed["values"][7] == pytest.approx(incident["observed"], abs=0.001)
    assert expected["values"][7] == pytest.approx(incident["expected"], abs=0.001)

    site.configure(f'{EVERY_PATH}batch = "1d"\n[[known]]\nid = "{incident["id"]}"')
    assert incident["id"] not in written(site).read_text()
    assert "1 incident muted" in written(site).read_text()


def test_run_rewrites_it_only_when_something_is_new(site):
    site.write("1.csv", visits(1, ["/a"], 1))
    site.cli("run")
    assert written(site).read_bytes() == (site.store / "report.html").read_bytes()
    assert trodden.run(config=site.config).steps == []

    site.write("2.csv", visits(3, ["/new"], 1))
    site.cli("run", "--only", "paths")
    assert ("/new",) in counts_of(written(site))
    assert "Built before the newest events came" in written(site).read_text()
    site.cli("run")
    assert ("/new",) in counts_of(site.store / "report.html")
    assert "No events on 2026-01-02" in (site.store / "report.html").read_text()


def test_an_empty_store_has_no_report(site):
    assert "run `trodden run`" in site.cli("report", "-o", site.folder / "report.html", status=1).stderr
    assert not (site.folder / "report.html").exists()
