"""A program written against the first release keeps working."""

from tests.release.questions import Shop
from tests.release.surface import SURFACE, breaks, surface


def test_nothing_was_removed_or_changed(tmp_path):
    found = breaks(SURFACE.read_text().splitlines(), surface(Shop.unpack(tmp_path)))
    assert not found, "\n".join(found)


def test_additions_pass_unless_something_old_requires_them():
    old = ["command gc", "command init", "command init requires argument 1"]
    assert not breaks(
        old, [*old[:2], "command gc --all is a switch", "command ack", "command ack requires ID"]
    )
    assert breaks(old, [*old, "command gc requires --all"]) == ["new: command gc requires --all"]
    assert breaks(old, old[1:]) == ["gone: command gc"]
