"""Questions that read many sessions or events. Each is written once, for threads and for any runner."""
