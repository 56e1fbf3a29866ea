"""The report: one HTML file, with a module here and a template in `assets` for each kind of view."""
