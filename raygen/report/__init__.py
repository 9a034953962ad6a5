"""A run's scores and samples as one HTML page, which needs no other file and no network."""

# The files of a run folder that the page is made from, beside `generated/`.
RUN = "run.json"
COMPARISON = "comparison.json"
DETAILS = "details.json"
