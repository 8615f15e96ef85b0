"""The failures that retether expects, as opposed to its own bugs."""


class RetetherError(Exception):
    """A failure whose message gives a person the cause and the fix."""


class AwsError(RetetherError):
    """An AWS call that did not succeed."""

    def __init__(self, operation: str, code: str, message: str, status: int | None = None) -> None:
        super().__init__(f"{operation} failed with {code}: {message}")
        self.operation = operation
        self.code = code
        self.message = message
        self.status = status

    @property
    def refused(self) -> bool:
        """Whether the call certainly had no effect. After a timeout or a 5xx nobody knows."""
        return self.status is not None and self.status < 500

    @property
    def denied(self) -> bool:
        return self.code.startswith(("AccessDenied", "Unauthorized", "AuthorizationError"))

    @property
    def busy(self) -> bool:
        """Whether AWS refused only because too much is going on at once."""
        # An ASG that has ten attachments changing gives a ValidationError with these words.
        return "update too many" in self.message or self.code.startswith(
            ("Throttl", "RequestLimit", "ResourceContention")
        )

    @property
    def passing(self) -> bool:
        """Whether the same call is likely to work in a moment."""
        return not self.refused or self.busy


class SetupError(RetetherError):
    """No call can work, because credentials or the Region are missing or wrong."""


class ConflictError(RetetherError):
    """A conditional write lost to another writer."""
