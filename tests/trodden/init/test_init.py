import gzip
import json
import re
from datetime import datetime, timedelta
from random import Random

import pytest

from tests.clickstream.test_tables import CLEAN, SAVED
from tests.clickstream.writers import WRITERS
from trodden.settings import load_settings

T = "2026-01-13T10:00:00Z"
LINE = '192.0.2.{} - - [10/Feb/2026:16:42:07 -0500] "GET /a HTTP/1.1" 200 5 "-" "Browser"{}\n'


def visits(urls, seconds_apart=60):
    start = datetime(2026, 1, 5)
    rows = (f"u{n // 5},{start + timedelta(seconds=n * seconds_apart)},{url}\n" for n, url in enumerate(urls))
    return "user,time,item\n" + "".join(rows)


def sample_shown(output):
    return re.search(r"sample .*?\npaths", output, re.DOTALL)[0].split()


@pytest.mark.parametrize("format", WRITERS)
def test_each_format_is_known_by_its_content(init, format):
    for seed in range(4):
        written = WRITERS[format](Random(seed), 20)
        output, settings = init(
            {"log": gzip.compress(written.data)}, "--force", *["--user", "who.id"] * (format == "jsonl")
        )
        assert settings["source"][0]["format"] == format
        assert "20 rows kept\n" in output


def test_saved_tables_are_understood_as_the_clean_one(init):
    clean = sample_shown(init({"a.csv": CLEAN})[0])
    assert {"007", "/café", "2026-02-03T15:05:00Z", "purchase"} <= set(clean)
    encoded = {name: CLEAN.encode(name) for name in ("utf-16", "cp1252")}
    for name, content in (SAVED | encoded).items():
        output, settings = init({"a.csv": content}, "--force")
        assert sample_shown(output) == clean, name
        assert settings["source"][0].get("encoding") == (name if name in encoded else None)


@pytest.mark.parametrize(
    ("table", "columns"),
    [
        (
            f"Timestamp,Session ID,Visitor ID,Referrer,Page URL,Event Name,Revenue\n{T},s,v,/r,/a,page,1\n",
            {
                "user": "Visitor ID",
                "time": "Timestamp",
                "item": "Page URL",
                "type": "Event Name",
                "value": "Revenue",
            },
        ),
        (
            "Kunde;Datum;Uhrzeit;Seite\nk1;13.01.2026;10:00;/a\n",
            {"user": "Kunde", "time": ["Datum", "Uhrzeit"], "item": "Seite"},
        ),
        (
            f"user_id,username,time\n1,,{T}\n2,ann,{T}\n",
            {"user": "user_id", "time": "time", "item": "username"},
        ),
        (
            f"ip,cookie,time,url\n192.0.2.1,a=1; b=2,{T},/a\n",
            {"address": "ip", "time": "time", "item": "url"},
        ),
        (f"u1,{T},/a\nu1,{T},/b\n", {"user": "column1", "time": "column2", "item": "column3"}),
        (
            f"ip,when,url,value\n192.0.2.1,{T},/a,high\n",
            {"address": "ip", "time": "when", "item": "url", "value": ""},
        ),
        (f"user,time,url\n192.0.2.1,{T},/a\n", {"address": "user", "time": "time", "item": "url"}),
        (f"user,time,url,status\nu,{T},/a,gold\n", {"user": "user", "time": "time", "item": "url"}),
        (
            f"user_id,cookie,time,url\n,c1,{T},/a\nm,c2,{T},/a\n",
            {"user": "cookie", "account": "user_id", "time": "time", "item": "url"},
        ),
    ],
)
def test_columns_are_found_by_name_or_content(init, table, columns):
    output, settings = init({"a.csv": table})
    assert settings["source"][0]["columns"] == columns
    assert T in output


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252", "utf-16"])
def test_the_last_letter_of_a_long_file_shows_its_encoding(init, encoding):
    _, settings = init({"a.csv": visits(["/a"] * 40_000 + ["/é\u2013"]).encode(encoding)})
    assert settings["source"][0].get("encoding", "utf-8") == encoding


@pytest.mark.parametrize(
    ("table", "message", "flags"),
    [
        (f"a,b,time,url\nx,y,{T},/a\nx,y,{T},/b\n", "--user from a, b", ["--user", "b"]),
        (
            f"user,opened,closed\nu,{T},{T}\n",
            "--time from opened, closed",
            ["--time", "opened", "--item", ""],
        ),
        (f"user,time,here,there\nu,{T},/a,/b\n", "--item from here, there", ["--item", "here"]),
        ("user,time\nu,03/04/2026\n", "ambiguous.*--date-order", ["--date-order", "day-first"]),
        ("user,time\nu,6-15\n", "no year: set --year", ["--year", "2014"]),
        ("user,time\nu,2026 day 15\n", "unreadable time.*--time-format", ["--time-format", "%Y day %j"]),
        (f'user,time,value\nu,{T},"1,234"\n', "--decimal", ["--decimal", ","]),
    ],
)
def test_where_it_cannot_tell_it_names_the_flag(init, site, table, message, flags):
    assert re.search(message, init({"a.csv": table}, status=2)[0])
    assert not site.config.exists()
    assert "kept\n" in init({"a.csv": table}, *flags)[0]


@pytest.mark.parametrize(("time", "time_format"), [("20260113", "%Y%m%d"), ("46035.5", "excel")])
def test_numbers_that_are_no_epoch_times(init, time, time_format):
    output, settings = init({"a.csv": f"user,time\nu,{time}\n"})
    assert settings["source"][0]["time_format"] == time_format
    assert "2026-01-13T" in output


def test_one_file_settles_the_date_order_for_all(init):
    days = [1, 2, 13, 3, 4, 5, 6, 7, 8, 9, 10]
    _, settings = init({f"{n:02}.csv": f"user,time\nu,{day}/11/2025\n" for n, day in enumerate(days)})
    assert settings["source"][0]["date_order"] == "day-first"


def test_it_never_overwrites_unasked_and_keeps_the_salt(init, site):
    salt = init({"a.log": LINE.format(1, "")})[1]["source"][0]["salt"]
    before = site.config.read_bytes()
    assert "--force" in init({"a.csv": CLEAN}, status=2)[0]
    assert site.config.read_bytes() == before
    assert init({"b.log": LINE.format(2, "")}, "--force")[1]["source"][0]["salt"] == salt
    site.config.unlink()
    assert init({"a.log": LINE.format(1, "")})[1]["source"][0]["salt"] != salt


def test_behind_a_proxy_the_forwarded_address_counts(init):
    _, settings = init({"a.log": "".join(LINE.format(1, f' "198.51.100.{n}"') for n in range(9))})
    assert settings["source"][0]["columns"] == {"address": "extra1"}


@pytest.mark.parametrize(
    ("names", "patterns"),
    [
        (["clicks-2026-01-01.csv", "clicks-2026-01-02.csv"], ["logs/clicks-*.csv"]),
        (["a.log", "a.log.1", "a.log.2.gz"], ["logs/a.log*"]),
        (["1.csv", "2.csv.gz"], ["logs/*.csv*"]),
        (["2026/01/01/a.csv", "2026/01/02/a.csv"], ["logs/*/*/*/a.csv"]),
        (["clicks-2026-01-01.csv.gz"], ["logs/clicks-*.csv.gz"]),
        (["events_20260101-000000000000.csv"], ["logs/events_*.csv"]),
        (["a_20260101T0905Z_4f2a.csv", "a_20260101T0910Z_77b1.csv"], ["logs/a_*.csv"]),
        (["a.log.1"], ["logs/a.log*"]),
        (["access_log-20260101.gz"], ["logs/access_log*"]),
        (["dt=2026-01-01/part-0000.csv"], ["logs/dt=*/part-*.csv"]),
        (["v2/top100.csv"], ["logs/v2/top100.csv"]),
        (["a [1].csv"], ["logs/a [[]1].csv"]),
    ],
)
def test_file_names_become_a_pattern_for_later_files(init, names, patterns):
    assert init(dict.fromkeys(names, CLEAN))[1]["source"][0]["files"] == patterns


def test_a_pattern_never_takes_in_a_file_that_was_not_named(init, site):
    (site.logs / "3.csv").write_text("private")
    assert init({"1.csv": CLEAN, "2.csv": CLEAN})[1]["source"][0]["files"] == ["logs/1.csv", "logs/2.csv"]


def test_a_dated_name_with_siblings_stays_and_the_pattern_is_named(init, site):
    (site.logs / "a-20260101.csv").write_text("private")
    output, settings = init({"a-20260102.csv": CLEAN})
    assert settings["source"][0]["files"] == ["logs/a-20260102.csv"]
    assert "logs/a-*.csv would find them" in output


@pytest.mark.parametrize("typed", ["logs/clicks-*.csv", "logs", "logs/", "{folder}/logs/c*"])
def test_a_typed_pattern_or_folder_finds_tomorrows_file(init, site, typed, monkeypatch):
    monkeypatch.chdir(site.folder)
    site.write("clicks-a.csv", [("u", T, "/a")])
    site.cli("init", typed.format(folder=site.folder))
    site.write("clicks-b.csv", [("u", T, "/b")])
    site.cli("run", "--only", "paths")
    assert site.events()["kept"] == 2


@pytest.mark.parametrize("typed", [".", "*"])
def test_the_settings_own_folder_is_never_read_whole(init, site, typed, monkeypatch):
    monkeypatch.chdir(site.folder)
    (site.folder / "a-20260101.csv").write_text(CLEAN)
    site.cli("init", typed)
    assert load_settings(site.config).source[0].files == ("a-*.csv",)


def test_a_folder_of_two_kinds_is_narrowed_for_each(init, site):
    (site.logs / "clicks.csv").write_text(CLEAN)
    (site.logs / "access.log").write_text(LINE.format(1, ""))
    site.cli("init", site.logs)
    assert [source.files for source in load_settings(site.config).source] == [
        ("logs/**/*.log*",),
        ("logs/**/*.csv*",),
    ]


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252"])
@pytest.mark.parametrize("item", ["™ ® €5", "é", "\u00a0ñ°"])
def test_few_or_odd_letters_never_pass_for_another_encoding(init, item, encoding):
    _, settings = init({"a.csv": visits([f"/{item}"] * 3).encode(encoding)})
    assert settings["source"][0].get("encoding", "utf-8") == encoding


def test_attributes_and_the_account_are_proposed_and_the_rest_is_named(init):
    header = "user_id,anonymous_id,time,url,device,Country Code,utm_source,browser,shoe size\n"
    rows = [("", "d1"), ("7", "d1"), ("7", "d2"), ("", "d3")]
    table = header + "".join(
        f"{account},{device},{T},/a,iPhone 15,FR,mail,Mozilla/5.0,9\n" for account, device in rows
    )
    output, settings = init({"a.csv": table})
    source = settings["source"][0]
    assert source["attributes"] == {"device": "device", "country": "Country Code", "source": "utm_source"}
    assert (source["columns"]["user"], source["columns"]["account"]) == ("anonymous_id", "user_id")
    assert "2 of 3 devices sign in, to 1 account. Linking makes about 2 people" in output
    assert re.search("unread +shoe size\n", output)
    assert source["columns"]["agent"] == "browser"
    assert init({"a.csv": table}, "--force", "--account", "")[1]["source"][0]["columns"]["account"] == ""


def rows_of(header, row, count=30):
    return header + "\n" + "".join(row.format(n=n, user=n // 3, time=T) + "\n" for n in range(count))


def test_a_placeholder_is_no_account(init):
    table = (
        rows_of("cookie,customer_id,time,url", "{n},guest,{time},/a", 60) + f"1,ann,{T},/b\n2,ann,{T},/b\n"
    )
    assert (
        '2 of 60 devices sign in, to 1 account. Linking makes about 59 people of them. "guest"'
        in init({"a": table})[0]
    )


def test_a_table_that_only_resembles_a_tools_keeps_its_columns(init):
    table = rows_of(
        "uuid,event,distinct_id,timestamp,page,value,country", "{n},pageview,{user},{time},/{n},1,FR"
    )
    source = init({"a": table})[1]["source"][0]
    assert (source["columns"]["url"], source["columns"]["value"]) == ("page", "value")
    assert source["attributes"] == {"country": "country"}


@pytest.mark.parametrize(
    ("log", "warning"),
    [
        (rows_of("user,time,url", "x,{time},/{n}"), "one user has 100% of the events: .*--user"),
        (LINE.format(1, "") * 30, "one user has 100% .*proxy"),
        (rows_of("user,time,url", "{n},{time},/{user}", 300), "no user has two events"),
        (rows_of("user,time,url", "{user},{time},/i.php?p={n}"), 'one page, "/i.php": .*as-is'),
        (rows_of("user,time,type,url", "{user},{time},hit,/{n}"), 'no event is a page view.*hit = "page"'),
        (
            rows_of("user,time,url", "192.0.2.{user} - - [{time}] GET /a/b HTTP/1.1,{time},/{n}"),
            "whole log lines",
        ),
        (rows_of("user,time,url", "{user},{time},/{n}"), None),
    ],
)
def test_it_checks_its_own_answer(init, log, warning):
    output, _ = init({"a": log})
    assert re.search(f"warning .*{warning}", output) if warning else "warning" not in output


@pytest.mark.parametrize(
    ("log", "message"),
    [
        (
            rows_of("time,url,stream,message", "{time},/a,out,192.0.2.{n} asked at {time} by GET /a"),
            "no column tells",
        ),
        (rows_of("", "web1 {time} 192.0.2.{user} /{n} Mozilla/5.0 (KHTML, like Gecko)"), "--pattern"),
    ],
)
def test_it_asks_no_question_without_a_right_answer(init, log, message):
    output, _ = init({"a": log}, status=2)
    assert message in output
    assert "choose with" not in output


def test_lines_of_any_shape_take_a_pattern(init):
    log = rows_of("", "web1 {time} 192.0.2.{user} /{n}")
    output, settings = init({"a": log}, "--pattern", r"^\S+ (?P<time>\S+) (?P<ip>\S+) (?P<url>\S+)")
    assert settings["source"][0]["columns"] == {"time": "time", "item": "url", "address": "ip"}
    assert "30 rows kept" in output


def test_each_kind_of_log_becomes_a_source(init):
    logs = {"a.csv": CLEAN, "b.csv": CLEAN.replace("é", "e"), "c.log": LINE.format(1, "")}
    found = [(source["files"], source["format"]) for source in init(logs)[1]["source"]]
    assert found == [(["logs/*.csv"], "csv"), (["logs/c.log"], "access-log")]


@pytest.mark.parametrize(
    ("steps", "seconds_apart", "expected"),
    [(3, 60, ("1h", 1, 1)), (9000, 6, ("1h", 6, 5)), (3000, 600, ("1d", 7, 5)), (500, 20_000, ("7d", 4, 2))],
)
def test_batch_and_min_visits_suit_the_traffic(init, steps, seconds_apart, expected):
    paths = init({"a.csv": visits([f"/p{n % 3}" for n in range(steps)], seconds_apart)})[1]["paths"]
    assert (paths["batch"], paths["window"], paths["min_visits"]) == expected


def test_suggestions_are_comments_that_work_when_uncommented(init, site):
    urls = [
        url
        for n in range(12)
        for url in ("/Cart", "/cart", "/cart", f"/product/{n}/reviews", f"/find?q=hat{n}")
    ]
    output, settings = init({"a.csv": visits(urls)})
    assert output.count("consider") == 4
    assert not {"lowercase", "rewrite", "event", "repeats"} & {*settings, *settings["paths"]}
    text = site.config.read_text().partition("# To score")[0]
    site.config.write_text(re.sub(r"(?m)^# (?=\[\[|\w+ = )", "", text))
    site.run()
    assert site.totals("--context", "/Cart") == {("/cart", "/product/:id/reviews"): 12}
    assert site.rows("profiles", "--user", "u3")[0]["days"][0]["counts"]["search"] == {"hat3": 1}


def test_clean_traffic_gets_no_suggestion(init):
    assert "consider" not in init({"a.csv": visits(["/a", "/b", "/c"] * 20)})[0]


def test_a_page_view_by_another_name_is_a_page(init):
    _, settings = init({"a.csv": f"user,time,url,event\nu,{T},/a,PageView\nu,{T},/a,click\n"})
    assert settings["source"][0]["rename_types"] == {"PageView": "page"}
    assert "types" not in settings["paths"]


def test_a_logs_text_stays_text_on_the_terminal_and_in_the_settings(init, site):
    odd = '\x1b]0;x\x07"\\\nstore = "elsewhere'
    output, _ = init({"a.json": json.dumps({"user": "u", "time": T, "item": odd, "type": odd})})
    assert "\x1b" not in output + site.config.read_text()
    settings = load_settings(site.config)
    assert (settings.paths.types, settings.store) == ((odd,), "store")


@pytest.mark.parametrize(
    "content",
    [b"", b"just some words\n", Random(1).randbytes(3000), gzip.compress(b"a,b\n" * 99, mtime=0)[:-9]],
    ids=["empty", "words", "noise", "cut gzip"],
)
def test_what_is_no_log_gets_one_line(init, content):
    output, _ = init({"a": content}, status=1 if content.startswith(b"\x1f\x8b") else 2)
    assert output.startswith("error: ")
    assert output.count("\n") == 1
