"""Finds the faults in a file's levels that no decoder reports, and mends them or marks them as unreadable."""
