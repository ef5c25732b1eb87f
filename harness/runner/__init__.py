"""Talk to one runner process. Nothing here knows of cells."""
