"""The errors that every layer raises. Their messages are written for the user."""


class LampwrightError(Exception):
    """The work could not be done. The command line exits with 1."""


class InputError(LampwrightError):
    """A file, option or name was wrong, and nothing was changed. The command line exits with 2."""


class ProblemError(LampwrightError):
    """One problem cannot be attempted. It is recorded as an error, and the stream goes on."""
