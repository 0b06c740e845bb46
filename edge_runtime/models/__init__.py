"""Model bundles: format, verification, install and inference."""
