"""Families of tasks. Each folder has public rules (`problem`), a text form and an `env`."""
