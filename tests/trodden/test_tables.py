"""Tables for people."""

import subprocess
import sys

import pytest

from tests.site import at
from trodden.cli.tables import grid

LONG = "/a-long/" + "x" * 300


@pytest.fixture
def terminal(monkeypatch):
    def of_width(columns):
        monkeypatch.setattr(sys.stdout, "isatty", lambda: True)
        monkeypatch.setenv("COLUMNS", str(columns))

    return of_width


def test_columns_line_up_by_the_room_that_text_takes():
    assert grid(["page", "visits", ""], [["/靴", "1,200", " ▁█"], ["/cart", "7", ""]], ["visits"]).split(
        "\n"
    ) == [
        "page   visits",
        "─────  ──────  ───",
        "/靴     1,200   ▁█",
        "/cart       7",
    ]
    assert grid(["page"], []) == "page\n────"


def test_text_stays_text(monkeypatch):
    monkeypatch.setenv("FORCE_COLOR", "1")
    monkeypatch.setenv("TERM", "dumb")
    cells = ["[bold]a[/bold]", "[/nothing]", ":smile:", "a\\[b]", "two  spaces", LONG]
    assert grid(["[red]"], [[cell] for cell in cells]).split("\n") == ["[red]", "─" * len(LONG), *cells]
    assert grid(["a\x1b[2J"], [["b\n\tc"]]).split("\n")[::2] == ["a\\x1b[2J", "b\\n\\tc"]


@pytest.mark.parametrize(("columns", "widest"), [(60, 60), (5, 31)])
def test_a_terminal_folds_long_text_and_never_a_number(terminal, columns, widest):
    terminal(columns)
    _, rule, *lines = grid(["visits", "page"], [["1,234,567,890", LONG]], ["visits"]).split("\n")
    assert len(rule) == widest
    assert "".join(line.strip() for line in lines) == f"1,234,567,890  {LONG}"


def test_other_formats_do_not_pay_for_the_layout():
    code = "import sys, trodden.cli.tables; sys.exit('rich' in sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True)


def test_a_long_list_of_rejected_rows_says_where_the_rest_is(site, monkeypatch):
    monkeypatch.setattr("trodden.cli.status._REJECTED_SHOWN", 2)
    site.write("a.csv", [("u", at(1), "/"), *[("u", "never", "/")] * 5])
    site.cli("run", "--only", "profiles")
    text = site.cli("status", "--rejected").stdout
    assert text.count("unreadable time") == 2 and "and 3 more" in text
    assert len(site.rows("status", "--rejected")) == 5
