from napari_histo_anomaly.cli import main

if __name__ == "__main__":
    main()
