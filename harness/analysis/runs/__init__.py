"""Runs that were measured at different times: compare, merged reports and histories."""
