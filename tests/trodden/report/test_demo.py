"""The demo, and the story that its report tells."""

import re
import shlex

import pytest
from click.testing import CliRunner
from playwright.sync_api import expect

import trodden
from clickstream.errors import UsageError
from trodden.cli.main import cli
from trodden.demo.folder import write_shop


@pytest.fixture(scope="module")
def demo(tmp_path_factory):
    folder = tmp_path_factory.mktemp("demo")
    result = CliRunner().invoke(cli, ["demo", str(folder)], catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return folder, result.stdout


@pytest.fixture
def report(demo):
    return demo[0] / "trodden-report.html"


def test_what_it_says_to_type_next_works(demo, monkeypatch):
    folder, output = demo
    monkeypatch.chdir(folder)
    lines = re.findall(r"^trodden (.*)", output, re.MULTILINE)
    results = [CliRunner().invoke(cli, shlex.split(line)) for line in lines]
    assert len(results) >= 4
    assert [(result.exit_code, result.stderr) for result in results] == [(0, "")] * len(results)
    assert "differ most at /pay" in results[0].stdout


def test_a_second_demo_has_nothing_to_do(demo):
    config = write_shop(demo[0])
    assert trodden.run(config=config).jobs == 0


def test_it_keeps_what_the_user_changed(tmp_path):
    config = write_shop(tmp_path, sessions=50, days=2)
    config.write_text("mine")
    write_shop(tmp_path, sessions=50, days=2)
    assert config.read_text() == "mine"


def test_it_refuses_a_folder_of_other_files(tmp_path):
    (tmp_path / "trodden.toml").write_text("mine")
    for taken in (tmp_path, tmp_path / "trodden.toml"):
        with pytest.raises(UsageError, match="not a demo's folder"):
            write_shop(taken)
    assert [path.name for path in tmp_path.iterdir()] == ["trodden.toml"]


def test_the_report_tells_the_story(report, opened):
    highlights = opened(report).locator(".highlights a").all_inner_texts()
    checkout, clicks, campaign = (" ".join(text.split()) for text in highlights)
    assert re.search(r"After /cart then /address, .* 9 October", checkout)
    assert (
        4.5 <= float(re.search(r"/deals from /gift-ideas go on to ad_click ([\d.]+) times", clicks)[1]) <= 5.5
    )
    assert float(re.search(r"converted ([\d.]+) times", campaign)[1]) > 3


def test_the_report_names_no_user(demo, report):
    user = trodden.segment("camping", config=demo[0] / "trodden.toml")["user"][0].as_py()
    assert re.fullmatch(r"(u|account:c)\d{6}", user)
    assert not re.search(r"[uc]\d{6}", report.read_text())


def test_search_flow_and_charts_work(report, opened):
    page = opened(report)
    page.fill("#search", "ADDR")
    expect(page.locator("#matches button")).to_have_text(["/address"])
    page.press("#search", "Enter")
    expect(page.locator("#page-name")).to_have_text("/address")

    page.select_option("#context", "/cart → /address")
    page.locator("#targets .plot").hover()
    expect(page.locator("#targets .tip")).to_contain_text(re.compile(r"Sep.*/pay\d+%\d+ of \d+"))
    page.locator("#targets .legend button").first.click()
    expect(page.locator("#targets .plot > svg path")).to_have_count(
        page.locator("#targets .legend button").count() - 1
    )

    page.locator("#flow .link text", has_text="/pay").click()
    expect(page.locator("#page-name")).to_have_text("/pay")


def test_an_incident_leads_to_its_path_and_shows_shorter_contexts(report, opened):
    page = opened(report)
    incident = page.locator(".incident").first
    expect(incident.locator("polygon.band")).to_be_visible()
    expect(incident.locator("h4")).to_have_text(
        [re.compile("^/cart → /address →"), re.compile(": /address →"), re.compile("anywhere")]
    )
    incident.get_by_text("Explore this path").click()
    expect(page.locator("#path option:checked")).to_have_text(incident.locator("h4").first.inner_text())
    expect(page.locator("#daily .plot")).to_be_visible()


def test_click_rates_in_the_page_equal_the_command(demo, report, opened):
    page = opened(report)
    for choice, label in (("page", "/cart"), ("event", "purchase"), ("within", "later in the session")):
        page.select_option(f"#click-{choice}", label)
    overall = trodden.clicks("/cart", "purchase", config=demo[0] / "trodden.toml").to_pylist()[0]
    cells = page.locator("#click-rows .total td").all_inner_texts()
    assert cells[:3] == ["All paths", f"{overall['visits']:,}", f"{overall['events']:,}"]


def test_nothing_is_wider_than_a_phone(report, opened):
    page = opened(report, width=360)
    assert page.evaluate("document.documentElement.scrollWidth") == 360
