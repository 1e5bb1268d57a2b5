"""What the workers ask of each kind of daemon."""
