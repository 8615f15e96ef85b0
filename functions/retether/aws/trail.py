"""Whether API calls reach EventBridge, which they do only while a trail logs them."""

from retether.aws.session import Aws
from retether.errors import AwsError


def trail_is_logging(aws: Aws) -> bool:
    """Raises if no trail is seen to log and one could not be read, as an organisation's may not."""
    unreadable = None
    for trail in aws.cloudtrail.describe_trails(includeShadowTrails=True)["trailList"]:
        arn = trail["TrailARN"]
        try:
            if aws.cloudtrail.get_trail_status(Name=arn).get("IsLogging") and _logs_writes(
                aws, arn
            ):
                return True
        except AwsError as error:
            unreadable = error
    if unreadable:
        raise unreadable
    return False


def _logs_writes(aws: Aws, arn: str) -> bool:
    selectors = aws.cloudtrail.get_event_selectors(TrailName=arn)
    if advanced := selectors.get("AdvancedEventSelectors"):
        conditions = (
            {field["Field"]: field.get("Equals") for field in selector["FieldSelectors"]}
            for selector in advanced
        )
        return any(
            fields.get("eventCategory") == ["Management"] and fields.get("readOnly") != ["true"]
            for fields in conditions
        )
    return any(
        selector.get("IncludeManagementEvents", True)
        and selector.get("ReadWriteType") != "ReadOnly"
        for selector in selectors.get("EventSelectors") or [{}]
    )
