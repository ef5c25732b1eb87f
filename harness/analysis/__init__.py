"""What stored runs show: summaries, comparisons, rankings, gates and warnings."""
