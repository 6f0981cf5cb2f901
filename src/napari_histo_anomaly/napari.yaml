name: napari-histo-anomaly
display_name: Histo Anomaly
contributions:
  commands:
    - id: napari-histo-anomaly.read_slide
      title: Open a whole-slide image
      python_name: napari_histo_anomaly.ui.reader:get_reader
  readers:
    - command: napari-histo-anomaly.read_slide
      accepts_directories: true
      filename_patterns:
        ["*.avs", "*.bif", "*.btf", "*.czi", "*.dcm", "*.mrxs", "*.ndpi", "*.ptif", "*.ptiff", "*.qptiff", "*.scn",
         "*.svs", "*.svslide", "*.tf2", "*.tf8", "*.tif", "*.tiff", "*.vms", "*.vmu", "*.zarr"]
