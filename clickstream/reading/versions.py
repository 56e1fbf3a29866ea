"""What tells that a log would now be read better than it was, though its rows mean the same."""

from clickstream.reading.source import Source

# The settings that only add to events. Changing one never needs the logs that are gone.
ADDING_SETTINGS = ("attributes", "own_hosts")
ADDING_COLUMNS = ("account", "referrer")


def reader_version(source: Source) -> int:
    """Raise this for a kind of log whenever its reader improves. The first release's readers are 0."""
    if source.format in ("ga4", "snowplow") or source.is_server_log or source.columns.agent:
        return 1
    return 0
