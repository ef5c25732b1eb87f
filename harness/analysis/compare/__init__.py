"""One cell set against another: speed, answers and causes."""
