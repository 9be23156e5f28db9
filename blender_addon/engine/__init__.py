"""Talking to the engine. Nothing here touches Blender, so it all may run on threads."""
