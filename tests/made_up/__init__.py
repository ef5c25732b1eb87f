"""Models, samples and stored runs that the tests make, whose right answers are known."""
