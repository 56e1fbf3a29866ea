"""The evolving context tree: n-grams, windows, pruning, incidents, click rates and prediction."""
