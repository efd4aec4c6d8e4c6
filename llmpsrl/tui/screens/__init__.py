"""The screens. Each loads on first use, off the event loop."""
