"""The cheatsheet: its store and index, what is recalled from it, and what it learns."""
