"""MindSpore's dumps."""
