"""Takes: on disk, on their way from the engine, and in the edit. The disk is the only record of them."""
