"""Bringing the store up to date: the plan, its stages and the commit."""
