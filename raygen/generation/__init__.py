"""Rows to shards, and a shard to a Parquet part. Nothing here needs Ray."""
