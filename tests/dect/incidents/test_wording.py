import pytest

from clickstream.time.calendar import Batches, Calendar
from clickstream.time.lengths import DAY
from dect.grid import HOUR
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
            "41% usually do. About 310 visits lost.",
        ),
        (
            incident(path=(None, "/cart", None), excess=1),
            HOUR,
            "Asia/Tokyo",
            "After entering at /cart, 12% left the site from 23:00 on 5 January to 05:00 on 6 January; "
            "41% usually do. About 1 visit gained.",
        ),
        (
            incident(0, 72, (None, "/sale"), expected=0, kind="plateau", ongoing=True, excess=12_345),
            DAY,
            "UTC",
            "Of all sessions, 12% began at /sale since 5 January; none did before. "
            "About 12,000 visits gained so far.",
        ),
        (
            incident(0, 48, ("/pay",), scope="site", observed=0.002, expected=0.0031),
            DAY,
            "UTC",
            "Many pages changed at once. Of all steps, 0.20% went to /pay from 5 January to 6 January; "
            "0.31% usually do. About 310 visits lost.",
        ),
    ],
)
def test_sentence(example, batch, timezone, text):
    assert sentence(example, Batches(Calendar(timezone), batch)) == text
