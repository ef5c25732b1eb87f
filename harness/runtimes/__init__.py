"""Which library and which delegate."""
