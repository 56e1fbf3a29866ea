"""User profiles: the record, its JSON form, rolling, covering and consistent hashing."""
