"""Running jobs on Hadoop and EMR, where a task shares nothing with the driver but the store."""
