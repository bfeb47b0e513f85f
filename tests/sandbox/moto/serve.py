"""Runs moto's server, with faster tags, fuller attachments, and instance types in China and GovCloud."""

from typing import Protocol

from moto.ec2.models import EC2Backend
from moto.ec2.models.core import TaggedEC2Resource
from moto.ec2.models.elastic_block_store import VolumeAttachment
from moto.ec2.models.instance_types import INSTANCE_TYPE_OFFERINGS
from moto.ec2.utils import EC2_PREFIX_TO_RESOURCE, get_prefix
from moto.server import main


class Tagged(Protocol):
    id: str
    ec2_backend: EC2Backend


def own_tags(self: Tagged) -> list[dict[str, str]]:
    """Moto searches every tag of the region for each resource, so that listing thousands takes minutes."""
    return [
        {
            "resource_id": self.id,
            "resource_type": EC2_PREFIX_TO_RESOURCE.get(get_prefix(self.id), ""),
            "key": key,
            "value": value,
        }
        for key, value in self.ec2_backend.tags.get(self.id, {}).items()
    ]


def goes_with_instance(self: VolumeAttachment) -> bool:
    """EC2 says DeleteOnTermination of a volume's attachment too, and moto only of the instance's mapping."""
    mapping = self.instance.block_device_mapping.get(self.device)
    return bool(mapping and mapping.delete_on_termination)


def offer_instance_types(region: str, like: str = "us-west-2") -> None:
    """Moto knows the offerings of the commercial partition alone."""
    for by_region in (INSTANCE_TYPE_OFFERINGS["region"], INSTANCE_TYPE_OFFERINGS["availability-zone"]):
        by_region[region] = [
            offering | {"Location": offering["Location"].replace(like, region)}
            for offering in by_region[like]
        ]


for other_region in ("cn-north-1", "cn-northwest-1", "us-gov-east-1", "us-gov-west-1"):
    offer_instance_types(other_region)
TaggedEC2Resource.get_tags = own_tags  # type: ignore[method-assign, assignment]
VolumeAttachment.delete_on_termination = property(goes_with_instance)  # type: ignore[attr-defined]
main()
