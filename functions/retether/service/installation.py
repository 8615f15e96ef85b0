"""A deployed stack's resources, ready to use."""

from msgspec import Struct

from retether.aws.queue import Queue
from retether.aws.session import Aws
from retether.aws.topic import Topic
from retether.core.alerts import Place
from retether.service.manifests import Manifests
from retether.service.store import Store


class Installation(Struct, frozen=True):
    aws: Aws
    place: Place
    manifests: Manifests
    store: Store
    queue: Queue
    topic: Topic
