"""The REPL: `lampwright` with no subcommand."""
