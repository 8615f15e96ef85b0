"""What a fleet stands on: a VPC, instances, addresses and load balancers."""

from collections import Counter
from functools import cached_property
from ipaddress import ip_address
from itertools import count

from retether.sandbox.actors import BACKSTAGE, SETUP, Actor
from retether.sandbox.calls import Json
from retether.sandbox.options import REGION
from retether.sandbox.sandbox import Sandbox

IMAGE = "ami-12c6146b"
LISTENERS_PER_BALANCER = 50


class Network:
    def __init__(self, box: Sandbox) -> None:
        self.box = box
        self._ec2 = box.client("ec2", BACKSTAGE)
        self._elbv2 = box.client("elbv2", BACKSTAGE)
        self.vpc: str = self._ec2.create_vpc(CidrBlock="10.0.0.0/16")["Vpc"]["VpcId"]
        self.subnets: list[str] = [
            self._ec2.create_subnet(
                VpcId=self.vpc, CidrBlock=block, AvailabilityZone=f"{REGION}{zone}"
            )["Subnet"]["SubnetId"]
            for zone, block in (("a", "10.0.0.0/17"), ("b", "10.0.128.0/17"))
        ]
        # Instances launch in the first subnet, so addresses from the second never clash.
        self._addresses = (str(ip_address("10.0.128.10") + step) for step in count())
        self._interfaces: dict[str, tuple[str, str]] = {}
        self._device_indexes = count(1)
        self._balancers: dict[str, str] = {}
        self._listener_counts = Counter[str]()
        self._listeners: dict[str, list[str]] = {}

    @cached_property
    def launch_template(self) -> str:
        made = self._ec2.create_launch_template(
            LaunchTemplateName=self.vpc,
            LaunchTemplateData={"ImageId": IMAGE, "InstanceType": "t3.micro"},
        )
        return str(made["LaunchTemplate"]["LaunchTemplateId"])

    @cached_property
    def security_group(self) -> str:
        made = self._ec2.create_security_group(GroupName="fleet", Description="-", VpcId=self.vpc)
        return str(made["GroupId"])

    @cached_property
    def _address_holder(self) -> str:
        return self.instances(1)[0]

    def instances(self, count: int) -> list[str]:
        # Not through the API, where moto spends far longer describing an instance than making it.
        with self.box.gateway.region() as region:
            made = region.ec2.run_instances(
                IMAGE,
                count,
                None,
                [],
                subnet_id=self.subnets[0],
                instance_type="t3.micro",
                is_instance_type_default=False,
            )
        return [instance.id for instance in made.instances]

    def address(self, ip: str | None = None) -> str:
        """An address on a new interface that is in use. Any earlier holder loses it."""
        ip = ip or next(self._addresses)
        if ip in self._interfaces:
            self.release_address(ip)
        parsed = ip_address(ip)
        given: Json = {"SubnetId": self.subnets[1], "Ipv6Addresses": [{"Ipv6Address": ip}]}
        if parsed.version == 4:
            given = {"SubnetId": self.subnets[parsed.packed[2] >= 128], "PrivateIpAddress": ip}
        made = self._ec2.create_network_interface(**given)["NetworkInterface"]
        attachment = self._ec2.attach_network_interface(
            NetworkInterfaceId=made["NetworkInterfaceId"],
            InstanceId=self._address_holder,
            DeviceIndex=next(self._device_indexes),
        )
        self._interfaces[ip] = made["NetworkInterfaceId"], attachment["AttachmentId"]
        return ip

    def release_address(self, ip: str) -> None:
        interface, attachment = self._interfaces.pop(ip)
        self._ec2.detach_network_interface(AttachmentId=attachment)
        self._ec2.delete_network_interface(NetworkInterfaceId=interface)

    def load_balancer(self, name: str, kind: str = "application") -> str:
        made = self._elbv2.create_load_balancer(Name=name, Type=kind, Subnets=self.subnets)
        return str(made["LoadBalancers"][0]["LoadBalancerArn"])

    def listen(self, group_arn: str, network: bool = False) -> str:
        """Put a target group to use, on a shared load balancer whose ARN this gives."""
        kind = "network" if network else "application"
        number, position = divmod(self._listener_counts[kind], LISTENERS_PER_BALANCER)
        self._listener_counts[kind] += 1
        if position == 0:
            self._balancers[kind] = self.load_balancer(f"{kind}-{self.vpc[-4:]}-{number}", kind)
        made = self._elbv2.create_listener(
            LoadBalancerArn=self._balancers[kind],
            Protocol="TCP" if network else "HTTP",
            Port=80 + position,
            DefaultActions=[{"Type": "forward", "TargetGroupArn": group_arn}],
        )
        self._listeners.setdefault(group_arn, []).append(made["Listeners"][0]["ListenerArn"])
        return self._balancers[kind]

    def stop_listening(self, group_arn: str, by: Actor = SETUP) -> None:
        for listener in self._listeners.pop(group_arn, ()):
            self.box.client("elbv2", by).delete_listener(ListenerArn=listener)
