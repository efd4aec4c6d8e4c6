"""The problem and text form of tasks that are plain text."""
