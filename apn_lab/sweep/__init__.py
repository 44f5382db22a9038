"""Making many runs, here or on a Dask cluster, and checking their records."""

from apn_lab.sweep.dispatch import sweep as sweep
