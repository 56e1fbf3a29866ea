"""Lengths of time, days and batches, and times as text."""
