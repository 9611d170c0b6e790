"""Running steps on the workers of a Dask cluster. `worker/` is what runs there."""
