"""What warpheap raises."""


class Error(Exception):
    """A heap cannot do what was asked."""


class NotSetUpError(Error):
    """There is no heap: it was closed or overwritten, or none serves this device."""


class MismatchError(Error):
    """The heap and a kernel that uses it were not built alike."""


class UnservableError(Error):
    """No heap can hold the blocks."""


class NotCheckedError(Error):
    """The question is for a checked heap."""


class NotGrowingError(Error):
    """The call is for a heap that grows."""


class DriverError(Error):
    """The driver refused a call for a heap that grows. `code` is its `CUresult`."""

    def __init__(self, message: str, code: int = 0) -> None:
        super().__init__(message)
        self.code = code


class HeapFullError(Error, MemoryError):
    """A kernel could not allocate, so its results are incomplete."""


class BadRowError(Error):
    """A kernel handed in a row that cannot be collected."""
