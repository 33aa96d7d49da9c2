"""The one error that the science raises on purpose."""


class InputError(ValueError):
    """The data or parameters cannot be used. The message names the cause and the remedy.

    It is shown to the caller and kept with the job, so it never quotes a name, a birth date or a
    participant's code.
    """
