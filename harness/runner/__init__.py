"""What runs in the parent: planning, supervising workers and writing the run."""
