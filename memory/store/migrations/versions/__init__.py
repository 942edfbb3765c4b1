"""One module for each released schema. A released module is never edited."""
