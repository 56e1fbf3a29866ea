"""Text that stays text when a spreadsheet opens it."""

import pyarrow as pa
import pyarrow.compute as pc


def defused(texts: pa.Array) -> pa.Array:
    """An apostrophe before each text that a spreadsheet would run as a formula.

    >>> defused(pa.array(["=1+1", "/a"])).to_pylist()
    ["'=1+1", '/a']
    """
    return pc.replace_substring_regex(texts, r"^(\s*[=+\-@]|[\t\r])", r"'\1")
