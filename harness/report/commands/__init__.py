"""The output of the commands that report no measured run."""
