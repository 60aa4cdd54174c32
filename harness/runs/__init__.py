"""Records, the run file, and readers of other tools' output."""
