"""The store: files, snapshots and commits, on a local disk, S3 or HDFS."""
