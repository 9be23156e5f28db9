"""From raw footage to samples: shots that can be rendered, each with the true footage of its canvas."""
