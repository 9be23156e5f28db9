"""From a Blender scene to a shot file."""
