"""Read users' tables: from a CSV file to its cells, and from cells to numbers and features."""
