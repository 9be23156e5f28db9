"""What lies in the data folder: the database, each job's files, and the tokens."""
