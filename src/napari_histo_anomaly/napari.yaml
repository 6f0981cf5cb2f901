name: napari-histo-anomaly
display_name: Histo Anomaly
contributions: {}
