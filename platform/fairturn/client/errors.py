from fairturn.domain.errors import Problem


class Unreachable(Exception):
    """No usable answer came from the server."""


class ApiError(Exception):
    """The server refused the request."""

    def __init__(self, status: int, problem: Problem) -> None:
        super().__init__(str(problem))
        self.status = status
        self.problem = problem
