"""The tumour detector, and its check for tissue that is unlike its training data."""
