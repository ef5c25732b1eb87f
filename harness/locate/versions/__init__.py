"""Find the layers in which a new version of a model, such as a quantised one, departs from the old."""
