"""Figures from files that are no run files: CSVs, and other tools' logs."""
