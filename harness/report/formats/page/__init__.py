"""The HTML report: one file, with no script or style from elsewhere."""
