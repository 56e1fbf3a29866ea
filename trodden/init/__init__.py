"""`trodden init`: from logs that were never seen before to a settings file.

sniff (format) -> samples -> choice (roles, by tools or columns) -> trial (the real readers)
    -> advice (path settings) and checks -> document
"""
