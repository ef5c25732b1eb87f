"""Files on the host: the user's own, the cache, downloads, scratch folders and locks."""
