"""The sentences and tables on each topic, which every format shares."""
