"""The names of pages and searches, and the events that URLs stand for."""
