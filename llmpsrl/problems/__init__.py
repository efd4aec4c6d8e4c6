"""What is public about each family of tasks: spaces, rules, prior and text form."""
