"""The nodes of the graph. Each takes the wave, and does its one job for every problem still in it."""
