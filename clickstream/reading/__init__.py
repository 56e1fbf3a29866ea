"""From a log's stored bytes to events, with every row accounted for."""
