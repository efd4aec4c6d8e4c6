"""Compare each role's stored answers with the exact ones."""
