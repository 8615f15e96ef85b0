"""Resource addresses, such as `module.fleet["web"].aws_autoscaling_group.this[0]`."""

import re
from typing import NamedTuple

from retether.terraform.hcl import quoted

_STEP = re.compile(r'((?:module|(?:data\.)?[\w-]+)\.[\w-]+)(\[(?:\d+|"(?:[^"\\]|\\.)*")\])?')


class AddressPart(NamedTuple):
    """One module call or resource in an address. `key` is like `[0]` or `["web"]`, or empty."""

    block: str
    key: str = ""

    @property
    def name(self) -> str:
        return self.block.rpartition(".")[2]


Path = tuple[AddressPart, ...]


def split_address(address: str) -> Path:
    return tuple(map(AddressPart._make, _STEP.findall(address))) or (AddressPart(address),)


def joined(path: Path) -> str:
    return ".".join([block + key for block, key in path])


def block_of(path: Path) -> str:
    """The address of the block in the configuration, which all of its instances share."""
    return ".".join([block for block, _ in path])


def key_of(index: int | str | None) -> str:
    if index is None:
        return ""
    return f"[{index if isinstance(index, int) else quoted(index)}]"
