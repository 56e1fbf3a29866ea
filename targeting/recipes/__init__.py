"""The ways to weight and select features, and to fit a model on them."""
