"""Packages the stack for StackSets, whose default role cannot run SAM's transform."""

import json
from argparse import ArgumentParser
from hashlib import sha256
from io import BytesIO
from pathlib import Path
from zipfile import ZIP_DEFLATED, ZipFile, ZipInfo

from samtranslator.parser.parser import Parser
from samtranslator.translator.translator import Translator
from samtranslator.yaml_helper import yaml_parse

from retether.sandbox.sessions import bare_session

CODE_BUCKET = {"Fn::Sub": "retether-code-${CodeAccount}-${AWS::Region}"}
"""As code-bucket.yaml names it."""
READABLE_FILE = 0o100644 << 16


def package(template: Path, code: Path, output: Path) -> str:
    """Writes RELEASE.zip and RELEASE.json, and returns RELEASE, which changes when either does."""
    source, archive = template.read_text(encoding="utf-8"), _zipped(code)
    release = sha256(source.encode() + archive).hexdigest()[:16]
    output.mkdir(parents=True, exist_ok=True)
    for earlier in output.glob(f"{'[0-9a-f]' * len(release)}.*"):
        earlier.unlink()
    (output / f"{release}.zip").write_bytes(archive)
    (output / f"{release}.json").write_text(_expanded(source, f"{release}.zip"))
    return release


def _zipped(folder: Path) -> bytes:
    archive = BytesIO()
    with ZipFile(archive, "w") as zip_file:
        for path in sorted(filter(Path.is_file, folder.rglob("*"))):
            # With no time of its own, so that the same code is the same release.
            member = ZipInfo(path.relative_to(folder).as_posix())
            member.external_attr = READABLE_FILE
            zip_file.writestr(member, path.read_bytes(), ZIP_DEFLATED)
    return archive.getvalue()


def _expanded(source: str, key: str) -> str:
    template = yaml_parse(source)
    template["Parameters"]["CodeAccount"] = {
        "Description": "The account whose code buckets hold the release.",
        "Type": "String",
    }
    template["Globals"]["Function"]["CodeUri"] = {"Bucket": CODE_BUCKET, "Key": key}
    translator = Translator(None, Parser(), boto_session=bare_session())
    return json.dumps(translator.translate(template, {}), indent=1)


if __name__ == "__main__":
    parser = ArgumentParser(description=__doc__)
    for name in ("template", "code", "output"):
        parser.add_argument(name, type=Path)
    print(f"Release={package(**vars(parser.parse_args()))}")
