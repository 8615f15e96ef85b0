"""The one door to AWS: clients, pacing, paging, threads and the translation of errors."""

import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from datetime import datetime
from functools import cached_property, partial
from threading import Lock
from types import SimpleNamespace
from typing import Any, TypeVar

from retether import __version__
from retether.aws.pacing import Pacer
from retether.clock import Clock, SystemClock
from retether.errors import AwsError, SetupError

T = TypeVar("T")
R = TypeVar("R")
Json = dict[str, Any]

ELB_READS_PER_SECOND = 10.0
"""AWS's allowance for an account and Region, which every tool there shares."""
ELB_WRITE_SHARE = 0.4
DEFAULT_THREADS = 32

_BAD_CREDENTIALS = {
    "AuthFailure",
    "ExpiredToken",
    "ExpiredTokenException",
    "InvalidAccessKeyId",
    "InvalidClientTokenId",
    "SignatureDoesNotMatch",
    "UnrecognizedClientException",
}
_LOG_IN = "run `aws sso login`, or choose other credentials with --profile."


class Aws:
    """One account and Region.

    botocore is imported on first use, so that commands that need no AWS start without it.
    """

    def __init__(
        self,
        session: Any = None,
        *,
        profile: str | None = None,
        region: str | None = None,
        clock: Clock | None = None,
        read_rate: float = ELB_READS_PER_SECOND,
        threads: int = DEFAULT_THREADS,
        attempts: int = 5,
    ) -> None:
        from botocore.config import Config

        with _translated("Connect"):
            self._session = session or _new_session(profile, region)
        if not self._session.region_name:
            raise SetupError("No AWS Region is set: pass --region, or set AWS_DEFAULT_REGION.")
        self.region: str = self._session.region_name
        self.clock = clock or SystemClock()
        self._threads = threads
        self._config = Config(
            connect_timeout=3,
            read_timeout=10,
            max_pool_connections=threads,
            retries={"mode": "standard", "total_max_attempts": attempts},
            user_agent_extra=f"retether/{__version__}",
        )
        self._clients: dict[str, Any] = {}
        self._lock = Lock()
        # AWS keeps separate buckets for the two ELB API versions.
        self._pacers = {
            (service, reading): Pacer(read_rate * (1 if reading else ELB_WRITE_SHARE), self.clock)
            for service in ("elb", "elbv2")
            for reading in (True, False)
        }

    @cached_property
    def identity(self) -> Json:
        """The caller's `Account` and `Arn`."""
        return self.call("sts", "get_caller_identity")

    @property
    def busy(self) -> bool:
        """Whether ELB calls are already waiting for their turn."""
        return any(pacer.exhausted for pacer in self._pacers.values())

    def call(self, service: str, operation: str, **parameters: Any) -> Json:
        with _translated(operation):
            response: Json = getattr(self.client(service), operation)(**parameters)
            if "Body" in response:
                response["Body"] = response["Body"].read()
            return response

    def items(self, service: str, operation: str, key: str, **parameters: Any) -> Iterator[Any]:
        """The items under `key` on every page."""
        with _translated(operation):
            for page in self.client(service).get_paginator(operation).paginate(**parameters):
                yield from page.get(key, ())

    def each(self, function: Callable[[T], R], items: Iterable[T]) -> list[R]:
        """Map over threads, keeping the order."""
        work = list(items)
        if len(work) < 2 or self._threads == 1:
            return [function(item) for item in work]
        with ThreadPoolExecutor(self._threads) as pool:
            return list(pool.map(function, work))

    def together(self, *tasks: Callable[[], Any]) -> list[Any]:
        return self.each(lambda task: task(), tasks)

    def client(self, service: str) -> Any:
        with self._lock:
            if service not in self._clients:
                client = self._session.client(service, config=self._config)
                if (service, True) in self._pacers:
                    # This event fires for each attempt, so retries and pages are paced too.
                    client.meta.events.register("request-created", partial(self._pace, service))
                self._clients[service] = client
            return self._clients[service]

    def _pace(self, service: str, operation_name: str, **_: Any) -> None:
        self._pacers[service, operation_name.startswith("Describe")].wait_for_turn()


def batches(items: Sequence[T], size: int) -> list[Sequence[T]]:
    """No items give no batch, and so no call: AWS reads an empty filter as "everything"."""
    return [items[start : start + size] for start in range(0, len(items), size)]


def _new_session(profile: str | None, region: str | None) -> Any:
    """The part of a boto3 session that is used, without the 40 ms that boto3 adds to a start."""
    import botocore.session

    core = botocore.session.Session(profile=profile)
    core.get_component("response_parser_factory").set_parser_defaults(timestamp_parser=_timestamp)
    # The AWS CLI and Terraform read AWS_REGION, but botocore reads only AWS_DEFAULT_REGION.
    if region := region or os.environ.get("AWS_REGION"):
        core.set_config_variable("region", region)
    return SimpleNamespace(
        region_name=core.get_config_variable("region"), client=core.create_client
    )


def _timestamp(value: object) -> datetime:
    """botocore's own parser takes two thirds of the time that it spends on a bucket's listing."""
    if isinstance(value, str) and value.endswith("Z"):
        return datetime.fromisoformat(value)
    from botocore.utils import parse_timestamp

    parsed: datetime = parse_timestamp(value)
    return parsed


@contextmanager
def _translated(operation: str) -> Iterator[None]:
    from botocore import exceptions, parsers

    name = operation.title().replace("_", "")
    try:
        yield
    except exceptions.ClientError as error:
        detail = error.response.get("Error", {})
        if detail.get("Code") in _BAD_CREDENTIALS:
            raise SetupError(f"Your AWS credentials are expired or invalid: {_LOG_IN}") from error
        status = error.response.get("ResponseMetadata", {}).get("HTTPStatusCode")
        raise AwsError(name, detail.get("Code", ""), detail.get("Message", ""), status) from error
    except (exceptions.NoCredentialsError, exceptions.PartialCredentialsError) as error:
        raise SetupError(f"No AWS credentials were found: {_LOG_IN}") from error
    except (
        exceptions.CredentialRetrievalError,
        exceptions.SSOError,
        exceptions.TokenRetrievalError,
    ) as error:
        raise SetupError(f"Your AWS credentials could not be renewed: {_LOG_IN}") from error
    except exceptions.ProfileNotFound as error:
        raise SetupError(f"{error}: `aws configure list-profiles` lists yours.") from error
    except exceptions.EndpointConnectionError as error:
        fix = "Check the network, the Region and AWS_ENDPOINT_URL."
        raise AwsError(name, type(error).__name__, f"{error}. {fix}") from error
    except parsers.ResponseParserError as error:
        cause = "The answer was not AWS's. Check the Region, AWS_ENDPOINT_URL and any proxy."
        raise AwsError(name, type(error).__name__, cause) from error
    except exceptions.BotoCoreError as error:
        raise AwsError(name, type(error).__name__, str(error)) from error
