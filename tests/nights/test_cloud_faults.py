"""Nights on an S3 that fails. A sound log is never remembered as damaged."""

import gzip
import io

import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet as pq
import pytest

from clickstream.errors import TroddenError, UnreadableLogError
from clickstream.reading.reader import read_rows
from clickstream.reading.source import Source
from mr.inputs.logs import Problem, log_content
from storage import filesystems
from tests.site import at, csv_text
from tests.storage.servers import Reply, s3_error

ROWS = [(f"u{n * 7919 % 1009}", at(1, f"12:{n % 60:02}"), f"/{n}") for n in range(100)]
CSV = csv_text(ROWS).encode()


def parquet():
    sink = io.BytesIO()
    pq.write_table(pyarrow.csv.read_csv(io.BytesIO(CSV)).select([0, 1, 2]), sink, row_group_size=50)
    return sink.getvalue()


@pytest.fixture
def site(site, relay, s3_folder):
    site.configure(files=f"{s3_folder}/logs/*")
    filesystems.write_bytes(f"{s3_folder}/logs/a.csv.gz", gzip.compress(CSV))
    filesystems.write_bytes(f"{s3_folder}/logs/b.csv", csv_text([("v", at(1), "/")]).encode())
    return site


def is_body_of_a(request):
    return request.method == "GET" and request.target.endswith("/a.csv.gz")


def run(site, status=0):
    return site.cli("run", "--only", "profiles", status=status)


def test_a_dropped_connection_is_outlasted(site, relay):
    cuts = [True, False, True, True]
    relay.meddle = lambda request, send: send(request)._replace(
        is_cut=is_body_of_a(request) and cuts and cuts.pop()
    )
    run(site)
    assert site.events()["kept"] == 101 and not cuts


def test_a_network_that_stays_down_fails_the_run_and_leaves_no_mark(site, relay):
    relay.meddle = lambda request, send: send(request)._replace(is_cut=is_body_of_a(request))
    assert "a.csv.gz: the connection broke" in run(site, status=1).stderr
    assert site.rows("status")[0]["held_back"] == []
    del relay.meddle
    run(site)
    assert site.events()["kept"] == 101


@pytest.mark.parametrize(
    ("status", "code", "said"),
    [
        (403, "InvalidObjectState", "must be restored"),
        (403, "AccessDenied", "AccessDenied"),
        (400, "KMS.DisabledException", "KMS.DisabledException"),
    ],
)
def test_a_log_that_is_refused_is_held_back_until_it_no_longer_is(site, relay, status, code, said):
    relay.meddle = lambda request, send: s3_error(status, code) if is_body_of_a(request) else send(request)
    run(site, status=1)
    (held,) = site.rows("status")[0]["held_back"]
    assert held["file"].endswith("a.csv.gz") and said in held["reason"]
    assert site.events()["kept"] == 1
    del relay.meddle
    run(site)
    assert site.events()["kept"] == 101


def test_a_failed_delete_after_the_commit_is_a_warning_unless_users_were_to_be_erased(site, relay, s3_folder):
    def keys():
        return {file.url for file in filesystems.list_files(f"{s3_folder}/store")}

    site.configure(f'store = "{s3_folder}/store"\n[profiles]\npartitions = 1', files=f"{s3_folder}/logs/b*")
    run(site)
    refusal = b"<DeleteResult><Error><Key>k</Key><Code>AccessDenied</Code></Error></DeleteResult>"
    relay.meddle = lambda request, send: Reply(200, refusal) if "?delete" in request.target else send(request)
    assert "NOT YET ERASED" in site.cli("forget", "v", status=1).stderr
    assert "warning: the run committed, but old files stay" in run(site).stderr
    del relay.meddle
    before = keys()
    site.cli("gc")
    assert keys() - before == {f"{s3_folder}/store/spare/0000000002.json"}
    assert before - keys() and not [key for key in keys() if "/events/day=" in key]


@pytest.mark.parametrize("fault", [ConnectionError("down"), OSError(5, "Input/output error")])
@pytest.mark.parametrize("form", ["plain", "gzip", "bz2", "zstd", "parquet"])
def test_no_reader_takes_a_failed_read_for_damage(monkeypatch, form, fault):
    class Failing(io.BytesIO):
        def read(self, size=-1):
            self.reads_left -= 1
            if self.reads_left < 0:
                raise fault
            return super().read(size)

    if form in ("plain", "parquet"):
        data = CSV if form == "plain" else parquet()
    else:
        with pa.CompressedOutputStream(sink := pa.BufferOutputStream(), form) as stream:
            stream.write(CSV)
        data = sink.getvalue().to_pybytes()
    source = Source(files=("log",), format="parquet" if form == "parquet" else "csv")
    monkeypatch.setattr(filesystems, "open_read", lambda _: Failing(data))

    for Failing.reads_left in range(100):
        try:
            with log_content("log", source) as content:
                rows = list(read_rows(content, source, timezone="UTC", now=1 << 60))
            break
        except UnreadableLogError as error:
            assert Problem.of(error) == Problem("it cannot be read: Input/output error", may_pass=True)
        except TroddenError as error:
            assert str(error) == "down"
    assert Failing.reads_left > 2 and sum(len(each.events) for each in rows) == 100
