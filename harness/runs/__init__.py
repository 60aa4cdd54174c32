"""Records, figures, the run file and its migrations."""
