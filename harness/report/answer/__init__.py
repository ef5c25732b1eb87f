"""What a report opens on: the answer, the shortlist, the gates and what could change them."""
