"""Find, review and report lymph-node metastases in whole-slide images. For research use."""
