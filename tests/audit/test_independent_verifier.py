"""A verifier written from docs/audit.md alone. It uses none of the product's code."""

import io
import json
import zipfile
from hashlib import sha256

import pytest
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PublicKey

from rigs.books import cli


def check_signature(key, signature, message):
    Ed25519PublicKey.from_public_bytes(bytes.fromhex(key)).verify(bytes.fromhex(signature), message)


def first_key_of_verified(members):
    manifest = json.loads(members["manifest.json"])
    lines = members["ledger.jsonl"].splitlines()
    entries, hashes = [json.loads(line) for line in lines], [sha256(line).hexdigest() for line in lines]
    links = [(entry["sequence"], entry["book"], entry["previous"]) for entry in entries]
    assert links == [
        (n, manifest["book"], previous) for n, previous in enumerate(["0" * 64, *hashes[:-1]], 1)
    ]

    keys = [entry for entry in entries if entry["type"] in ("key_created", "key_rotated")]
    signed = set()
    for checkpoint in map(json.loads, members["checkpoints.jsonl"].splitlines()):
        n = checkpoint["sequence"]
        key = [k for k in keys if k["sequence"] < n or (k["sequence"] == n and k["data"].get("lost"))][-1]
        statement = "\n".join(["insurance-monitor checkpoint", manifest["book"], str(n), hashes[n - 1]])
        check_signature(key["data"]["public_key"], checkpoint["signature"], statement.encode())
        signed.add(n)
    assert {len(entries), *(key["sequence"] for key in keys[1:])} <= signed

    check_signature(
        keys[-1]["data"]["public_key"], members["manifest.sig"].decode(), members["manifest.json"]
    )
    digests = {
        name: sha256(content).hexdigest()
        for name, content in members.items()
        if not name.startswith("manifest.")
    }
    assert digests == manifest["members"]
    for entry in entries:
        assert all(
            digests.get(path, digest) == digest for path, digest in entry["data"].get("files", {}).items()
        )
    return keys[0]["data"]["public_key"]


def test_the_documented_format_is_enough_to_verify_a_pack(monitored, tmp_path):
    key = cli("audit", "public-key", monitored.path).strip()
    cli("audit", "rotate-key", monitored.path, "--reason", "Yearly")
    cli("audit", "export", monitored.path, "--output", tmp_path / "pack.zip")
    pack = zipfile.ZipFile(io.BytesIO((tmp_path / "pack.zip").read_bytes()))
    members = {name: pack.read(name) for name in pack.namelist()}
    assert first_key_of_verified(members) == key
    with pytest.raises(AssertionError):
        first_key_of_verified(
            members | {"ledger.jsonl": members["ledger.jsonl"].replace(b"policies", b"polices")}
        )
