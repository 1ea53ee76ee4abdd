"""The one kind of error that is the user's to mend."""


class InputError(ValueError):
    """Bad data, a bad file or a bad option. The message names the place, the cause and any fix."""
