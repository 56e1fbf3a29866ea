"""Ordering users' events, and cutting them into sessions."""
