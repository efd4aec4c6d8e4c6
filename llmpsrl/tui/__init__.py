"""The terminal interface. It draws what runs announce and store, and holds no logic of its own."""
