"""XLA's dumps."""
