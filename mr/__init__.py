"""The mrjob jobs, their wire protocol and their runners."""
