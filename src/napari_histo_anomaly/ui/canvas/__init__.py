"""What is drawn over the slide, and the tools that work on the canvas."""
