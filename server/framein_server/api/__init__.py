"""HTTP. Each module builds its routes from just the parts that they use."""
