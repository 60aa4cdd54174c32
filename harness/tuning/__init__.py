"""Settling a declaration's size and configuration on each API."""
