"""Ask a language model for a typed reply."""
