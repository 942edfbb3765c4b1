"""How results and work in progress look in a terminal. Text is only ever shown through `plain`."""
