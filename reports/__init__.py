"""Result records and their views."""

VIEWS = ("json", "html", "junit", "markdown")
"""The files in which a result can be written."""
