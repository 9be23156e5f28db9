"""The `dispatcher` hands jobs to each `slot`, whose runner has `worker` render them, here or on a Ray node."""
