"""The name under which the manual gives `write_demo_slide`. It is for users' programs: nothing here may import it."""

from napari_histo_anomaly.demo import write_demo_slide

__all__ = ["write_demo_slide"]
