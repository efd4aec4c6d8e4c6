"""What a person asks for, and the experiment that it resolves to."""
