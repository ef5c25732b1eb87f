"""What follows a report's decision: each best configuration, the shortlist, the gates and what could change them."""
