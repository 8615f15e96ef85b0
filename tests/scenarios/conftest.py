"""Each scenario runs through the deployed path, once for each answer AWS may give in a drain."""

import pytest

from tests.scenarios.support import AFTER_DRAIN
from tests.support import emails


@pytest.fixture(params=["works", "fails", "lost"])
def options(request):
    # The other unknowns vary with it, so that each possibility is run.
    return {
        "write_during_drain": request.param,
        "asg_lists_removing": request.param == "fails",
        "legacy_calls_see_traffic_sources": request.param != "lost",
    }


@pytest.fixture
def works(options):
    return options["write_during_drain"] == "works"


@pytest.fixture
def let_repair(box, works):
    """Runs until a repair that is due in so many seconds has taken effect."""
    return lambda seconds=0: box.run(seconds if works else seconds + AFTER_DRAIN)


@pytest.fixture
def restored_alerts(box):
    return lambda: [email for email in emails(box) if ": restored " in email.partition("\n")[0]]
