"""Score files, keys and trial lists. `_layouts` is the table of their formats."""
