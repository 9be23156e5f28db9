"""Plan: a shot and a model's limits become a working canvas and clips. Pure geometry and time."""
