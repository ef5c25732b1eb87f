"""A scorer for each task. `interface` says what one does, and `by_task` lists them."""
