"""What calls cost: prices, the cap, and the record of each call."""
