"""From a verdict to a change in the memory: repairing a miss, curating, and putting rules on trial."""
