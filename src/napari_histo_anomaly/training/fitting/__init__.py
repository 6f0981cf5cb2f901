"""Trains models from recipes, in runs that can be resumed. Each kind of network has its own folder."""
