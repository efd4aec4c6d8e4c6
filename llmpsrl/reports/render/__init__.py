"""A report as terminal output, a figure, HTML or an export."""
