"""What is drawn over the slide, and what the mouse does there."""
