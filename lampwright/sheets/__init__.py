"""The user's spreadsheet: their rows with our answers, and their corrections read back."""
