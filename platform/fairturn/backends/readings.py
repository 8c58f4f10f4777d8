"""What the sources of measurements have in common."""

READ_TIMEOUT = 2
"""Seconds. Sampling shares a worker with launches, which must not wait for a source that is slow."""


class NoReading(Exception):
    """A source gave nothing. Its message is for the job's users."""
