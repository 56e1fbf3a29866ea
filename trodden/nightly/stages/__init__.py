"""The stages of a night. Each finds what is stale and has a job rebuild it."""
