"""Access logs and W3C logs, and which of their requests are page views."""

from hashlib import blake2s

import crawleruseragents
import pytest

from clickstream.errors import UnreadableLogError
from clickstream.reading.traffic import kinds_of
from tests.clickstream.logs import read, utc

BROWSER = "Mozilla/5.0 (X11; Linux x86_64) Gecko/20100101 Firefox/121.0"
GOOGLEBOT = "Mozilla/5.0 (compatible; Googlebot/2.1; +http://www.google.com/bot.html)"
TIME = "[10/Feb/2026:16:42:07 -0500]"


def line(url="/a", status=200, method="GET", agent=BROWSER, client="192.0.2.1 - -"):
    return f'{client} {TIME} "{method} {url} HTTP/1.1" {status} 10 "-" "{agent}"\n'


def access(*lines, **settings):
    return read("".join(lines), **{"format": "access-log", "salt": "pepper"} | settings)


@pytest.mark.parametrize(
    ("text", "item"),
    [
        (f'192.0.2.1 - - {TIME} "GET /a HTTP/1.0" 200 -', "/a"),
        (f'192.0.2.1 - - {TIME} "GET /a" 200 5', "/a"),
        (f'host.example ident ann {TIME} "GET /a b HTTP/1.1" 200 5\r\n', "/a b"),
        (f'a.example:443 2001:db8::1 - - {TIME} "GET /a HTTP/2.0" 304 0 "-" "-"', "https://a.example:443/a"),
        (f'192.0.2.1, 10.0.0.1 - - {TIME} "GET /a HTTP/1.1" 200 5 "-" "-" "x" rt=0.1', "/a"),
        (rf'192.0.2.1 - "" {TIME} "GET /caf\xc3\xa9\"\\ HTTP/1.1" 200 5', '/café"\\'),
        ('192.0.2.1 - - [2026-02-10T21:42:07.000+00:00] "GET /a HTTP/1.1" 200 5', "/a"),
    ],
)
def test_forms_of_an_access_log_line(text, item):
    assert access(text).columns("time", "item") == [(utc("2026-02-10 21:42:07"), item)]


def test_malformed_lines_are_rejected_among_good_ones():
    bad = ["garbage\n", line()[:-20] + "\n", line(status="20"), line(client="alone"), line()[14:], '"\n']
    result = access(line(), *bad, "\n", line())
    assert result.column("line") == [1, 9]
    assert result.rejected == dict.fromkeys(range(2, 8), "not an access log line")


def test_stray_bytes_in_a_servers_log_cost_one_row():
    result = read(line().encode() + line(agent="\xff").encode("latin-1"), format="access-log")
    assert (len(result.events), result.rejected) == (1, {2: "bytes that do not fit `encoding`"})


MIXED = [line(), line(method="POST"), line(status=301), line("/a/Logo.PNG?v=2"), line(agent=GOOGLEBOT)]
REASONS = {2: "method", 3: "status", 4: "asset", 5: "robot"}


@pytest.mark.parametrize(
    ("settings", "spared"),
    [
        ({}, None),
        ({"keep_methods": []}, "method"),
        ({"keep_methods": ["get", "post"]}, "method"),
        ({"keep_statuses": []}, "status"),
        ({"keep_statuses": [200, "3xx"]}, "status"),
        ({"drop_assets": False}, "asset"),
        ({"drop_robots": False}, "robot"),
    ],
)
def test_each_filter_has_its_reason_and_can_be_turned_off(settings, spared):
    assert access(*MIXED, **settings).filtered == {
        line: why for line, why in REASONS.items() if why != spared
    }


def test_urls_that_only_look_like_assets_are_pages_and_others_can_be_dropped():
    urls = ["/view?file=a.png", "/a.css/", "/paper.pdf", "https://example.js", "/api/ping"]
    assert access(*map(line, urls), drop_urls=["^/api/"]).filtered == {5: "dropped URL"}


def test_a_request_that_never_came_is_filtered():
    assert access(f'192.0.2.1 - - {TIME} "-" 408 0\n', f'192.0.2.1 - - {TIME} "" 400 0\n').filtered == {
        1: "method",
        2: "method",
    }


def test_robots_are_those_of_the_lists_own_matcher():
    listed = [agent for robot in crawleruseragents.CRAWLER_USER_AGENTS_DATA for agent in robot["instances"]]
    agents = [*listed[::5], BROWSER, "-", "Mozilla/5.0 (Linux; Android 8.0.0; CUBOT_P20)"]
    assert kinds_of(agents).is_valid().to_pylist() == list(map(crawleruseragents.is_crawler, agents))


def test_a_user_is_an_address_and_an_agent_under_the_salt():
    lines = line(), line("/b"), line(agent="Other"), line(client="192.0.2.2 - -")
    users = access(*lines).column("user")
    assert users[0] == users[1]
    assert len(set(users)) == 3
    assert not set(users) & set(access(*lines, salt="other").column("user"))


def test_a_users_hash_never_changes():
    """Stores hold these, so this is the recipe written out."""
    key = blake2s(BROWSER.encode(), key=blake2s(b"pepper").digest(), digest_size=16).digest()
    assert access(line()).column("user") == [blake2s(key + b"192.0.2.1").hexdigest()[:32]]


def test_one_visitor_is_one_user_in_every_format():
    iis = "#Fields: date time c-ip cs-uri-stem cs(User-Agent)\n2026-02-10 10:00:00 192.0.2.1 /a "
    caddy = f'{{"ts":1770000000,"from":"192.0.2.1:5123","headers":{{"User-Agent":["{BROWSER}"]}}}}'
    columns = {"time": "ts", "address": "from", "agent": "headers.user-agent"}
    results = [
        access(iis + BROWSER.replace(" ", "+"), format="w3c"),
        access(iis + BROWSER.replace(" ", "%2520"), format="w3c"),
        access(caddy, format="jsonl", columns=columns),
    ]
    assert [result.column("user") for result in results] == [access(line()).column("user")] * 3


def test_the_user_may_be_the_login_or_the_forwarded_address():
    result = access(line(client="192.0.2.1 - ann"), line(), columns={"user": "remote_user"})
    assert (result.column("user"), result.filtered) == (["ann"], {2: "no user"})
    proxied = line(client="10.0.0.1 - -").replace("\n", ' "192.0.2.1, 10.0.0.9"\n')
    assert access(proxied, columns={"address": "extra1"}).column("user") == access(line()).column("user")


def test_w3c_fields_change_within_a_file_and_times_are_utc():
    log = (
        "2026-01-01 early\n#Date: 12-Jan-2026 00:00:00\n#Fields: time c-ip cs-uri\n00:34:23 192.0.2.1 /a?b\n"
        "#Remark: restarted\n#Fields: c-ip cs(Cookie) date time cs-uri-stem cs-uri-query\n"
        '192.0.2.1 "a=1; b=""2""" 2026-01-13 01:00:00 /b -\n192.0.2.1 - 2026-01-13\n'
    )
    result = read(log, format="w3c", zone="Asia/Tokyo")
    assert result.columns("time", "item") == [
        (utc("2026-01-12 00:34:23"), "/a?b"),
        (utc("2026-01-13 01:00"), "/b"),
    ]
    assert result.rejected == {1: "no #Fields line above it", 8: "too few fields"}


def test_cloudfronts_second_encoding_is_undone():
    log = "#Fields: date time x-edge-location c-ip cs(Host) cs-uri-stem x-host-header\n"
    log += "2026-01-13\t01:00:00\tFRA2\t192.0.2.1\td1.cloudfront.net\t/a%2520b\tshop.example\n"
    assert read(log, format="w3c").column("item") == ["https://shop.example/a%20b"]


def test_a_w3c_log_with_no_address_says_so():
    with pytest.raises(UnreadableLogError, match="no column 'c-ip'"):
        read("#Fields: date time cs-uri-stem\n2026-01-13 01:00:00 /a\n", format="w3c")
