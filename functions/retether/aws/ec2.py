"""Reads whether instances run, and who holds an address."""

from collections.abc import Collection, Iterable, Iterator
from ipaddress import ip_address, ip_network

from retether.aws.session import Aws, Json, batches

VALUES_PER_FILTER = 199
"""EC2 takes 200 values in all, and the VPC is one."""
_ADDRESS_FILTERS = {4: "addresses.private-ip-address", 6: "ipv6-addresses.ipv6-address"}


def instance_states(aws: Aws, instances: Iterable[str]) -> dict[str, str]:
    # A filter leaves unknown ids out, where InstanceIds would fail the whole call.
    return {
        instance["InstanceId"]: instance["State"]["Name"]
        for batch in batches(sorted(instances), VALUES_PER_FILTER)
        for reservation in aws.items(
            "ec2", "describe_instances", "Reservations", Filters=[_filter("instance-id", batch)]
        )
        for instance in reservation["Instances"]
    }


def interfaces_behind(aws: Aws, vpc_id: str, addresses: Collection[str]) -> dict[str, str]:
    """The interface in use behind each address that has one."""
    holders: dict[str, str] = {}
    for version, name in _ADDRESS_FILTERS.items():
        asked = sorted(address for address in addresses if ip_address(address).version == version)
        for batch in batches(asked, VALUES_PER_FILTER):
            for interface in aws.items(
                "ec2",
                "describe_network_interfaces",
                "NetworkInterfaces",
                Filters=[_filter("vpc-id", [vpc_id]), _filter(name, batch)],
            ):
                if interface.get("Status") == "in-use":
                    holders |= dict.fromkeys(_addresses(interface), interface["NetworkInterfaceId"])
    return {address: holders[address] for address in addresses if address in holders}


def outside_vpc(aws: Aws, vpc_id: str, addresses: Collection[str]) -> frozenset[str]:
    if not addresses:
        return frozenset()
    (vpc,) = aws.call("ec2", "describe_vpcs", VpcIds=[vpc_id])["Vpcs"]
    blocks = [
        vpc["CidrBlock"],
        *(block["CidrBlock"] for block in vpc.get("CidrBlockAssociationSet", ())),
        *(block["Ipv6CidrBlock"] for block in vpc.get("Ipv6CidrBlockAssociationSet", ())),
    ]
    networks = [ip_network(block, strict=False) for block in blocks]
    return frozenset(a for a in addresses if not any(ip_address(a) in net for net in networks))


def _addresses(interface: Json) -> Iterator[str]:
    yield from (each["PrivateIpAddress"] for each in interface.get("PrivateIpAddresses", ()))
    yield from (str(ip_address(a["Ipv6Address"])) for a in interface.get("Ipv6Addresses", ()))


def _filter(name: str, values: Iterable[str]) -> Json:
    return {"Name": name, "Values": list(values)}
