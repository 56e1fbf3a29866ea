"""Reading logs, events and profiles inside a task."""
