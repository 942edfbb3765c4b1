"""Problems: their types, the files they come in, and how answers to them are graded."""
