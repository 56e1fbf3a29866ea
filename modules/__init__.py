"""Feature modules and the host that runs them."""
