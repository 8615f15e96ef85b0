"""boto3 sessions whose requests go straight to the gateway, and never to a socket."""

import os
from collections.abc import Callable
from functools import cache
from typing import Any

import boto3
import botocore.session
from botocore.awsrequest import AWSResponse
from botocore.loaders import create_loader
from moto.core.botocore_stubber import MockRawResponse
from moto.core.request import Request, normalize_request

from retether.sandbox.actors import Actor
from retether.sandbox.options import REGION
from retether.sandbox.wire import Reply

SECRET_KEY = "sandbox"

# Each is botocore's (config file key, environment variable, default, converter).
_NO_USER_SETTINGS = {
    "profile": (None, None, None, None),
    "config_file": (None, None, os.devnull, None),
    "credentials_file": (None, None, os.devnull, None),
}
_shared_loader = cache(create_loader)


def bare_session(access_key: str = "sandbox", region: str = REGION) -> Any:
    """A session that reads none of the user's settings, and no service model twice."""
    core = botocore.session.Session(_NO_USER_SETTINGS)
    core.set_config_variable("ignore_configured_endpoint_urls", True)
    core.set_config_variable("defaults_mode", "legacy")  # "auto" asks the metadata service
    core.set_config_variable("s3", {"addressing_style": "path"})
    core.register_component("data_loader", create_loader())
    session = boto3.Session(access_key, SECRET_KEY, region_name=region, botocore_session=core)
    # Only now, because boto3 lengthens the search path of the loader that it finds.
    core.register_component("data_loader", _shared_loader())
    return session


def bound_session(actor: Actor, handle: Callable[[Request], Reply], region: str = REGION) -> Any:
    def send(request: Any, **_: Any) -> Any:
        if actor.user_agent:
            request.headers["User-Agent"] = actor.user_agent
        status, headers, body = handle(normalize_request(request))
        return AWSResponse(request.url, status, headers, MockRawResponse(body))  # type: ignore[arg-type]

    session = bare_session(actor.access_key, region)
    session.events.register("before-send", send)
    return session
