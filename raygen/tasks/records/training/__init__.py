"""The steps of a records job, from its tables to trained parts."""
