"""Training a campaign's model, applying it, and cutting its segment."""
