"""What a manifest lists, in a form that is short to assert."""

from retether.manifest.parse import parse
from retether.sandbox.actors import BACKSTAGE
from retether.terraform.read.ties import links_of


def links(manifest):
    entries = manifest.entries("")
    return {f"{group.name} {link.subject()}" for e in entries for group, link in links_of(e, {})}


def published_bytes(box, name):
    at = {"Bucket": box.outputs["Bucket"], "Key": f"manifests/{name}.yaml"}
    return box.client("s3", BACKSTAGE).get_object(**at)["Body"].read()


def published(box, name):
    return parse(published_bytes(box, name), name)


def published_links(box, name):
    return links(published(box, name))
