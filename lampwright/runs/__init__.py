"""Streams of problems: solving them in waves, continuing after an interruption, and learning from files."""
