import pytest

from clickstream.reading import cells, streams
from clickstream.reading.formats import lines


@pytest.fixture
def small_blocks(monkeypatch):
    """Every few lines make a block and a batch of their own, as in a file a million times the size."""
    monkeypatch.setattr(streams, "CHUNK_BYTES", 64)
    monkeypatch.setattr(lines, "BLOCK_LINES", 3)
    monkeypatch.setattr(cells, "BATCH_ROWS", 4)
