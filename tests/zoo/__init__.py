"""Real architectures, run through the real producers, with our claims marked by independent judges."""
