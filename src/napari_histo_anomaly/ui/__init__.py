"""Everything that knows napari or Qt. napari imports the reader for every file, so this file imports nothing."""
