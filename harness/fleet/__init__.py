"""Measuring on every host of a Dask cluster."""
