"""Files as people save them. `files` makes rows of bytes, `columns` entries, and `items` problems."""
