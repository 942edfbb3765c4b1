"""Finding the final answer in a reply, and telling whether two answers mean the same."""
