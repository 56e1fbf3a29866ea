"""`trodden init`: from logs that were never seen before to a settings file.

sniff (format) -> columns (roles) -> trial (the real readers) -> advice (path settings) -> document
"""
