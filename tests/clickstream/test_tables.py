"""Tables as people save them give what the clean table gives."""

import pytest

from clickstream.errors import UnreadableLogError
from tests.clickstream.logs import read, utc

CLEAN = """\
user,time,item,type,value
007,2026-01-13 10:00:00,/café,page,
7,2026-02-03 15:05:00,Hat,purchase,1234.5
"""
HEADER, FIRST, SECOND = CLEAN.splitlines(keepends=True)
T = "2026-01-13T10:00:00Z"
SAVED = {
    "semicolons": CLEAN.replace(",", ";"),
    "tabs": CLEAN.replace(",", "\t"),
    "pipes": CLEAN.replace(",", "|"),
    "byte-order mark": "\ufeff" + CLEAN,
    "CRLF": CLEAN.replace("\n", "\r\n"),
    "CR": CLEAN.replace("\n", "\r"),
    "CR CR LF": CLEAN.replace("\n", "\r\r\n"),
    "no last newline": CLEAN.rstrip(),
    "hole left by copytruncate": "\0" * 100_000 + CLEAN,
    "Ctrl-Z": CLEAN + "\x1a",
    "header in capitals": HEADER.upper() + FIRST + SECOND,
    "spaces in the header": " User , Time,item ,type,value\n" + FIRST + SECOND,
    "spaces after commas": CLEAN.replace(",", ", ").replace("Hat", '"Hat"'),
    "empty rows": "\n" + HEADER + ",,,,\n" + FIRST + "\n  \n" + SECOND + ",,,,\n",
    "title": 'Clicks, January\n"Exported 2026-03-01",,,,\n\n' + CLEAN,
    "sep line": "sep=;\n" + CLEAN.replace(",", ";"),
    "all quoted": "".join('"' + line.replace(",", '","') + '"\n' for line in CLEAN.splitlines()),
    "empty last columns": CLEAN.replace("\n", ",,\n"),
    "rows wider than the header": HEADER + (FIRST + SECOND).replace("\n", ",,\n"),
    "index column": f",{HEADER}0,{FIRST}1,{SECOND}",
    "joined files": HEADER + FIRST + "\ufeff" + HEADER + SECOND,
    "joined in another order": HEADER
    + FIRST
    + "item,time,user,type,value\nHat,2026-02-03 15:05,7,purchase,1234.5\n",
    "decimal comma": CLEAN.replace(",", ";").replace("1234.5", "1234,5"),
    "thousands and currency": CLEAN.replace("1234.5", '"$1,234.50"'),
    "German amount": CLEAN.replace("1234.5", '"1.234,50 €"'),
    "day first": CLEAN.replace("2026-01-13", "13/01/2026").replace("2026-02-03", "03/02/2026"),
    "month first": CLEAN.replace("2026-01-13 10:00:00", "1/13/26 10:00 AM").replace(
        "2026-02-03 15:05:00", "2/3/26 3:05 PM"
    ),
}


def test_the_clean_table():
    assert read(CLEAN).columns("user", "time", "type", "item", "value", "line") == [
        ("007", utc("2026-01-13 10:00"), "page", "/café", None, 2),
        ("7", utc("2026-02-03 15:05"), "purchase", "Hat", 1234.5, 3),
    ]


@pytest.mark.parametrize("name", SAVED)
def test_a_saved_table_equals_the_clean_one(name):
    result = read(SAVED[name])
    assert (result.meaning, result.filtered, result.rejected) == (read(CLEAN).meaning, {}, {})


@pytest.mark.parametrize("encoding", ["utf-16", "cp1252"])
def test_another_encoding_needs_its_setting(encoding):
    assert read(CLEAN.encode(encoding), encoding=encoding).meaning == read(CLEAN).meaning
    with pytest.raises(UnreadableLogError, match="`encoding`"):
        read(CLEAN.encode(encoding))


def test_a_table_with_no_header_takes_one_from_the_settings():
    assert read(FIRST + SECOND, header=HEADER.strip().split(",")).meaning == read(CLEAN).meaning


def test_a_header_alone_is_no_fault():
    assert read(HEADER) == read("")


@pytest.mark.parametrize("blocks", ["whole", "small"])
def test_lines_are_counted_through_titles_and_quoted_newlines(blocks, request):
    if blocks == "small":
        request.getfixturevalue("small_blocks")
    result = read(f'Title\n\nuser,time,item\na,{T},"1\n2\n\n3\n4"\n\nb,never,/b\nc,{T}\nd,{T},/d,x\ne,{T},/e')
    assert result.columns("line", "item") == [(4, "1\n2\n\n3\n4"), (13, "/e")]
    assert result.rejected == {10: "unreadable time", 11: "too few fields", 12: "too many fields"}


def test_a_stray_quote_costs_only_its_own_row():
    result = read(f'user,time,item\na,{T},"/a\nb,{T},/b\nc,{T},"/c"\nd,{T},5" disk\ne,{T},"/cut')
    assert result.column("item") == ["/b", "/c", '5" disk']
    assert result.rejected == {2: "unbalanced quotes", 6: "unbalanced quotes"}


def test_odd_rows_anywhere_in_a_long_table():
    odd = {1999: f'a,{T},"x\ny"', 2500: "a,never,/", 4100: ",,", 6001: "a"}
    result = read("\n".join(["user,time,item", *(odd.get(row, f"a,{T},{row}") for row in range(7000))]))
    assert result.column("item") == [
        "x\ny" if row == 1999 else str(row) for row in range(7000) if row not in (2500, 4100, 6001)
    ]
    assert (result.column("line")[-1], result.rejected) == (
        7002,
        {2503: "unreadable time", 6004: "too few fields"},
    )


def test_between_tabs_a_quote_may_be_plain_text():
    assert read(f'user\ttime\titem\na\t{T}\t"red shoes" cheap\n').column("item") == ['"red shoes" cheap']


def test_columns_may_be_joined_or_stand_in_for_each_other():
    table = "Day,Clock,Member ID,cookie\n13.01.2026,10:00,m1,c1\n13.01.2026,11:00,null,c2\n"
    result = read(table, columns={"time": ["day", "clock"], "user": ["member_id", "cookie"]})
    assert result.columns("user", "time") == [
        ("m1", utc("2026-01-13 10:00")),
        ("c2", utc("2026-01-13 11:00")),
    ]


def test_types_have_a_default_and_can_be_renamed():
    table = f"user,time,type\na,{T},0\na,{T},\na,{T},1\n"
    assert read(table, type="visit", rename_types={"0": "click"}).column("type") == ["click", "visit", "1"]
    assert read(table, columns={"type": ""}).column("type") == ["page"] * 3


@pytest.mark.parametrize(
    ("table", "columns", "message"),
    [
        (f"visitor,time\na,{T}\n", {}, "no column 'user': set `columns.user` to one of .*visitor"),
        (f"user,time,url\na,{T},/\n", {"item": "ulr"}, "no column 'ulr': set `columns.item` to one of u"),
        (f"user,time,user\na,{T},b\n", {}, "2 columns are called 'user'"),
        (f"ann,{T},/secret\n", {}, r"set `columns.user`$"),
    ],
)
def test_a_missing_or_doubled_column_is_named_and_no_row_is_quoted(table, columns, message):
    with pytest.raises(UnreadableLogError, match=message):
        read(table, columns=columns)


def values(*texts, between="\t", **settings):
    rows = [("user", "time", "value"), *(("a", T, text) for text in texts)]
    result = read("\n".join(map(between.join, rows)), **settings)
    return result.column("value"), list(result.rejected.values())


@pytest.mark.parametrize(
    ("texts", "numbers"),
    [
        (["1.234", "2"], [1.234, 2]),
        (["1.234", "2,5"], [1234, 2.5]),
        (["1,234", "2.5"], [1234, 2.5]),
        (["1,234", "2,5"], [1.234, 2.5]),
        (["0,125", "1 234,5", "(3,5)", "\u22124", "1e3"], [0.125, 1234.5, -3.5, -4, 1000]),
        (["1,23,456.5", "USD 3", "1'000"], [123456.5, 3, 1000]),
        (["", "NA", "null", "NaN"], [None] * 4),
    ],
)
def test_values_follow_the_files_own_decimal_mark(texts, numbers):
    assert values(*texts) == (numbers, [])


def test_a_value_that_is_no_number_costs_its_row():
    assert values("3", "about 3", "inf", "1e999", "-1e101", "12%", "1.2.3") == ([3], ["unreadable value"] * 6)


def test_an_ambiguous_value_names_the_setting():
    with pytest.raises(UnreadableLogError, match=r"'1,234' .* set `decimal`"):
        values("1,234", "5")
    assert [values("1,234", decimal=mark)[0] for mark in ".,"] == [[1234], [1.234]]


def test_between_semicolons_a_point_may_mark_thousands():
    with pytest.raises(UnreadableLogError, match="set `decimal`"):
        values("1.234", "5", between=";")
    assert values("1.234", "5.5", between=";")[0] == [1.234, 5.5]


def test_a_decimal_comma_that_shows_too_late_is_not_passed_over(small_blocks):
    with pytest.raises(UnreadableLogError, match=r"not consistent, so '1\.234'"):
        values(*["1.234"] * 20, "2,5")
