"""The quality check, which reads how badly each fault of preparation or scanning spoils each place."""
