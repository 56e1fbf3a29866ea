"""Find what changed on the paths, and tell each cause once."""
