import pytest

from clickstream.time.calendar import Batches, Calendar
from clickstream.time.lengths import DAY
from dect.grid import HOUR
from dect.incidents.incident import Cost, Estimate
from dect.incidents.wording import sentence
from tests.dect.incidents.examples import incident


@pytest.mark.parametrize(
    ("example", "batch", "timezone", "text"),
    [
        (
            incident(),
            HOUR,
            "UTC",
            "After /cart then /address, 12% went on to /pay between 14:00 and 20:00 on 5 January; "
            "41% usually do. About 310 fewer visits.",
        ),
        (
            incident(path=(None, "/cart", None), excess=1),
            HOUR,
            "Asia/Tokyo",
            "After entering at /cart, 12% left the site from 23:00 on 5 January to 05:00 on 6 January; "
            "41% usually do. About 1 more person left.",
        ),
        (
            incident(0, 72, (None, "/sale"), expected=0, kind="plateau", ongoing=True, excess=12_345),
            DAY,
            "UTC",
            "Of all sessions, 12% began at /sale since 5 January; none did before. "
            "About 12,000 more visits so far.",
        ),
        (
            incident(0, 48, ("/pay",), scope="site", observed=0.002, expected=0.0031),
            DAY,
            "UTC",
            "Many pages changed at once. Of all steps, 0.20% went to /pay from 5 January to 6 January; "
            "0.31% usually do. About 310 fewer visits.",
        ),
    ],
)
def test_sentence(example, batch, timezone, text):
    assert sentence(example, Batches(Calendar(timezone), batch)) == text


LOST = Cost("orders", Estimate(-95.2, -110, -80), Estimate(-5912, -7000, -4800))
HARMLESS = Cost("orders", Estimate(-3, -12, 6), Estimate(-200, -800, 400))
UNPRICED = Cost("orders", HARMLESS.conversions, LOST.value)
PURCHASES = {"path": ("event:purchase",), "scope": "site", "expected": 48}
SESSIONS = {"path": ("event:*",), "scope": "site", "subject": "traffic", "expected": 2400}
SAFARI = [{"browser": "Safari", "device": "mobile"}]


@pytest.mark.parametrize(
    ("example", "text"),
    [
        (
            incident(0, 24, ("/address", "/pay"), observed=0.03, expected=0.73, who=SAFARI, cost=LOST),
            "On mobile Safari, 3% went on from /address to /pay on 5 January; 73% usually do. "
            "About 95 orders and $5,900 lost.",
        ),
        (
            incident(0, 24, ("/a", "/a"), observed=0.6, excess=520, cost=HARMLESS),
            "After /a, 60% saw /a again on 5 January; 41% usually do. About 520 more repeated views. "
            "No effect on orders shows.",
        ),
        (
            incident(0, 24, ("/a", None), observed=0.6, excess=520, who=[{"source": "ads"}], mix=True),
            "After /a, 60% left the site on 5 January; 41% usually do. It was who came that changed, "
            "and not what they did: visits from ads. About 520 more people left.",
        ),
        (
            incident(0, 48, **PURCHASES, subject="event", observed=0, cost=LOST),
            "There were no purchase events from 5 January to 6 January; usually it is 48 a day. "
            "About 95 orders and $5,900 lost.",
        ),
        (
            incident(0, 24, **PURCHASES, subject="event", observed=96, excess=48, repeated=True),
            "There were 96 purchase events on 5 January; usually it is 48. "
            "Each session logged it more often.",
        ),
        (
            incident(0, 72, **PURCHASES, subject="value", observed=12, cost=UNPRICED, ongoing=True),
            "The purchase events were worth $12 a day since 5 January; usually it is $48. "
            "About $5,900 lost so far. No effect on the number of orders shows.",
        ),
        (
            incident(6, 9, **SESSIONS, observed=24_000, few_users=True),
            "There were 3,000 sessions between 06:00 and 09:00 on 5 January; usually it is 300. "
            "A handful of users made most of it.",
        ),
    ],
)
def test_a_sentence_says_who_and_what_it_cost(example, text):
    assert sentence(example, Batches(Calendar("UTC"), HOUR)) == text
