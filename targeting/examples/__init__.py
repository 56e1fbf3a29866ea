"""From profiles to labelled examples."""
