"""The charts and wide tables that only the HTML page has."""
