"""Counts a case's nodes from its blocks: what is stated of them, what matches, and what the user has decided."""

from napari_histo_anomaly.case.counting.counting import count_nodes
