"""Statistics, tables, plots and audits of stored runs."""
