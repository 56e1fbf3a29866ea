"""Go back to the sessions for what the search found: who was hit, what it cost, and what is one cause."""
