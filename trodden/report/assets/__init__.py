"""The templates, style and scripts of the report. It is a package so that they are installed."""
