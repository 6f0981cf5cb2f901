"""A slide's pyramid: its resolutions, their tiles, and the levels that are computed from stored ones.

Here and in `formats`, a level is always a `PyramidLevel`, and never a section of a paraffin block.
"""
