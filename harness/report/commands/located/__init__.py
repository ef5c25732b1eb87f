"""What `locate` found: in words, as JSON, as a page, and as a bug report."""
