"""How the store is doing, as `status`, a run's summary and the report tell it."""
