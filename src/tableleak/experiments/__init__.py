"""Grids of experiments: every generator, defense and attack on every table, on Dask."""
