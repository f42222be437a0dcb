"""Reading YAML files, and changing one without disturbing its layout."""
