"""The mrjob jobs. Each runs alone as `python -m mr.jobs.NAME`."""
