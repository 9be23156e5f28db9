"""The engine behind HTTP: `api` takes jobs in, `store` keeps them, and `workers` alone load models."""
