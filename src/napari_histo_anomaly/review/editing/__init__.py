"""The changes that the user makes to a slide's review: to its verdicts, nodes, stain, remarks and pictures."""
