"""Taking logs into the ledger, in the phases that `stages/events.py` lists. Each is a module."""
