"""Which part of the slide is on screen, and what the mouse does there."""
