"""Click logs as events: the readers, time, naming and sessions."""
