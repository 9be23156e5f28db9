"""`framein evaluate`: renders samples that have true footage, and takes both papers' measures."""
