"""What the readers of all formats share. Each returns an `OpenedFile`."""
