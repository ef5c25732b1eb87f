"""How values flow through a graph: which ones each input may take, and what depends on them. Nothing is run."""
