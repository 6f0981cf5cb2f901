"""Makes napari layers of slides and of annotation files."""
