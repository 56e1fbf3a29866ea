import pytest

from tests.people.reference import Shop


@pytest.fixture
def shop(tmp_path):
    return Shop(tmp_path / "shop")
