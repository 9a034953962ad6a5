"""Send a job to a cluster, through the Jobs API."""
