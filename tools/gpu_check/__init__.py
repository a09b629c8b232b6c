"""Every check that needs a GPU."""
