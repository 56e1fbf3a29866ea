"""Taking logs into the ledger: what is new, grown, corrected, held back or erased."""
