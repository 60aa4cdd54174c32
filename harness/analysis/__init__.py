"""Tables, ratios and verdicts, all computed from stored runs."""
