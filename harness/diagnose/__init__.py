"""Help with a driver that misbehaves: `doctor` and `repro`."""
