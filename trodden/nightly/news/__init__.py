"""What a night finds to tell."""
