class Error(RuntimeError):
    """A fault in the spec, the data, the arguments or the daemon. Its text names the place."""

    __module__ = "robocached"


class WrongValueError(Error, ValueError):
    pass


class WrongTypeError(Error, TypeError):
    pass
