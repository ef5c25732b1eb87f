"""What a run stores. docs/results.md describes each field. A new field needs a default, so that old runs open."""
