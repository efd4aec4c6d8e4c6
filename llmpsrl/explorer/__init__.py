"""`Explorer`, which runs PSRL inside a user's loop."""
