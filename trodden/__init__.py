"""Trodden."""
