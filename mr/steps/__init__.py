"""The three chained steps of `mr.jobs.build_tree`, and what they tell one another."""
