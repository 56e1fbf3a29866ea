"""Watch what a site lives on, overall and in slices: traffic, events, goals and their value."""
