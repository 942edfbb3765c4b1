"""Python programs as answers: what a problem gives and shows, and testing a program in the sandbox."""
