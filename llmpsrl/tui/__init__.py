"""The terminal interface. It only draws the events and the stored records of runs."""
