"""Relates the levels of a block: which sections are one node, and where a place on one slide lies on another."""

from napari_histo_anomaly.case.levels.matcher import Decision, Link, SectionMatcher, SectionOn, StoredAlignment
