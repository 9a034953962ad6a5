"""Tables in, Parquet out and model folders, on any file system that pyarrow knows."""
