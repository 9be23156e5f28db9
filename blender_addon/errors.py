"""Failures whose message is written for the animator."""


class Trouble(Exception):
    """Show the message as it is: it says what is wrong and what to do."""


class Cancelled(Exception):
    """The animator stopped the work."""
