"""Jinja templates: loading, checking and rendering them."""
