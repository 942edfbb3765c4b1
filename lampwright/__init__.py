"""A solver for streams of reasoning problems that gets better as it goes, with frozen weights."""
