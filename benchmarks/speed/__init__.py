"""Speed beside peers, one area a module."""
