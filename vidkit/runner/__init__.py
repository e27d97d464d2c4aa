"""The runner: from sources to saved results, in this process, in workers or on Dask."""
