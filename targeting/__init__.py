"""Who will convert: labels, selection, training, metrics and segments."""
