"""What raybody says about people, and its Parquet and JSON forms."""
