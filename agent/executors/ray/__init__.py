"""Searching on a Ray cluster, while the memory and the curation stay with the driver."""
