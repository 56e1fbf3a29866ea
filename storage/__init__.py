"""The store: files, manifests and commits, on a local disk, S3 or HDFS."""
