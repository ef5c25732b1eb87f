"""Whether two cells give the same answers, and whether their accuracies can be compared."""
