"""`histo-anomaly scan`, cut short in one of two ways that speed.py times. The product offers neither.

python benchmarks/speed_variants.py first-pass|first-block scan SLIDE [OPTIONS]
"""

import os
import sys
from dataclasses import replace

from napari_histo_anomaly.batch import single
from napari_histo_anomaly.cli import main
from napari_histo_anomaly.models import find_model
from napari_histo_anomaly.scan import SlideMap

if __name__ == "__main__":
    if sys.argv[1] == "first-block":
        SlideMap.put = lambda *_: os._exit(0)
    else:
        detector = find_model("detector")
        alone = replace(detector, card=detector.card.model_copy(update={"second_look": None}))
        single._models_for = lambda *_: [alone]
    main(sys.argv[2:])
