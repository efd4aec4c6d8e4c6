"""Model servers: what each accepts, and how to call it."""
