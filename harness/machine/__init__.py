"""What this machine has: its cards, drivers and limits."""
