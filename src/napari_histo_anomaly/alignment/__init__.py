"""One section's coordinates become another's.

`section_image` shows a slide in a way that hardly depends on its stain. For each node, `poses` tries every turn and
mirroring, `matching` tests the best ones on small `squares`, and the squares that agree make a smooth `warp`.
`capsule` then fits that closely to the node and its edge.
"""

from napari_histo_anomaly.alignment.alignment import Alignment
from napari_histo_anomaly.alignment.clicks import corrected
from napari_histo_anomaly.alignment.matching import align, match_sections
from napari_histo_anomaly.alignment.warp import Warp
