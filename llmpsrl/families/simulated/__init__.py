"""Tasks in which models play a customer and a judge."""
