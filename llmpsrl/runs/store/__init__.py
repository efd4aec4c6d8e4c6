"""The run file: its schema, its reader and its one writer."""
