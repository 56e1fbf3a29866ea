"""What the store holds. Each module declares its datasets, and how they are read."""
