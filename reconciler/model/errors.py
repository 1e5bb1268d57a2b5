# The exit codes of a monitoring plugin, which are also the values of the metric `verdict`.
COULD_NOT_TELL = 3
EXIT_CODES = {"clean": 0, "warning": 1, "critical": 2, "unknown": COULD_NOT_TELL}


class UserError(Exception):
    """Bad input or surroundings. Its message names the cause and the fix; the exit code is 3."""
