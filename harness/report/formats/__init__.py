"""One module for each output format. `by_name` lists them."""
