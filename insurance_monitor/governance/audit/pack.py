"""The evidence pack: a zip that verifies with no database and holds no policyholder rows."""

import io
import json
import zipfile
import zlib
from collections.abc import Callable, Collection, Mapping
from datetime import date
from typing import Any

from insurance_monitor.documents import canonical, sha256
from insurance_monitor.errors import InputError, TamperError
from insurance_monitor.governance.audit.chain import (
    Broken,
    Chain,
    Evidence,
    Verdict,
    broken,
    check_signatures,
    conclude,
    files_on_record,
    follow_chain,
)
from insurance_monitor.governance.audit.verify import check_files, signed_chain
from insurance_monitor.locations import Location
from insurance_monitor.store.signing import Checkpoint, is_signed
from insurance_monitor.store.store import Store

PACK_FORMAT = 1
MANIFEST, SIGNATURE = "manifest.json", "manifest.sig"
MAX_UNPACKED_BYTES = 4 * 2**30
PACKED = ("run_completed", "run_blocked", "calibration_made", "sample_drawn")
# From the chain, the entries of the pack's runs and its members so far, the pages that lead to them.
WritePages = Callable[[Chain, list[dict[str, Any]], Collection[str]], dict[str, bytes]]


def build_pack(store: Store, first: date, last: date, write_pages: WritePages) -> bytes:
    """The whole ledger, with the results and reports of the runs and challenges from ``first`` to ``last``."""
    try:
        chain, lines, checkpoints = signed_chain(store)
        runs = [
            entry
            for entry in chain.of_type("run_completed", "run_blocked")
            if first.isoformat() <= entry["data"]["as_of"] <= last.isoformat()
        ]
        if not runs:
            raise InputError(f"'{store.book}' has no run in that period. Widen --from and --to.")
        run_ids = {run["data"]["run_id"] for run in runs}
        of_runs = [entry for entry in chain.entries if entry["data"].get("run_id") in run_ids]
        challenges = {
            path
            for entry in chain.of_type("challenge_decided")
            if first.isoformat() <= entry["data"]["as_of"] <= last.isoformat()
            for path in entry["data"]["files"]
            if path.startswith("reports/")  # a candidate's model file may list a feature's every level
        }
        check_files(
            store,
            chain,
            only=challenges | {path for entry in of_runs for path in entry["data"].get("files", ())},
        )
    except Broken as failure:
        raise TamperError(f"{broken(failure).message} A broken trail is not exported.") from None
    with store.read() as records:
        lost = store.lost_files(records)
    # Format 1 kept every level of a model's features, postcodes too, among a run's inputs.
    inputs = {run["data"]["inputs"] for run in runs} - lost
    left_out = lost | {name for name in inputs if store.objects.get_json(name).get("levels")}
    wanted = challenges | {
        path for entry in of_runs if entry["type"] in PACKED for path in entry["data"]["files"]
    }
    kept = {
        path: store.objects.get(path, digest)
        for path, (_, digest) in files_on_record(
            e for e in chain.entries if e["type"] != "loss_recorded"
        ).items()
        if path in wanted - left_out
    }
    public_key = chain.keys()[-1]["data"]["public_key"]
    members = {
        **write_pages(chain, runs, kept),
        "ledger.jsonl": b"".join(line + b"\n" for line in lines),
        "checkpoints.jsonl": b"".join(checkpoint.to_bytes() + b"\n" for checkpoint in checkpoints),
        "public_key.txt": public_key.encode(),
        **kept,
    }
    manifest = canonical(
        {
            "format": PACK_FORMAT,
            "book": store.book,
            "entries": len(lines),
            "members": {name: sha256(content) for name, content in members.items()},
        }
    )
    members |= {MANIFEST: manifest, SIGNATURE: store.keys.find(public_key).sign(manifest).hex().encode()}
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w", zipfile.ZIP_DEFLATED) as pack:
        for name, content in members.items():
            pack.writestr(name, content)
    return packed.getvalue()


def verify_pack(path: Location, evidence: Evidence | None = None) -> Verdict:
    try:
        return conclude(_checked_members(_unpack(path)), evidence or Evidence())
    except Broken as failure:
        return broken(failure)
    except (KeyError, ValueError, TypeError, AttributeError, TamperError) as error:
        return broken(Broken(None, f"a member of the pack is missing or malformed ({error})"))


def _unpack(path: Location) -> dict[str, bytes]:
    try:
        with path.open("rb") as file, zipfile.ZipFile(file) as pack:
            if sum(member.file_size for member in pack.infolist()) > MAX_UNPACKED_BYTES:
                raise InputError(
                    f"{path.name} unpacks to over 4 GiB, which is the limit. Export a shorter period."
                )
            names = [member.filename for member in pack.infolist() if member.file_size or not member.is_dir()]
            if len(set(names)) < len(names):
                raise Broken(None, "the pack holds two members of one name")
            return {name: pack.read(name) for name in names}
    except FileNotFoundError:
        raise InputError(f"There is no pack at {path}. Check the path.") from None
    except (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError) as error:
        raise Broken(None, f"the zip is damaged ({error})") from None


def _checked_members(members: Mapping[str, bytes]) -> Chain:
    manifest = json.loads(members[MANIFEST])
    if manifest["format"] > PACK_FORMAT:
        raise Broken(None, f"the pack claims format {manifest['format']}, which this release does not know")
    chain = follow_chain(manifest["book"], members["ledger.jsonl"].splitlines())
    check_signatures(
        chain, [Checkpoint.from_bytes(line) for line in members["checkpoints.jsonl"].splitlines()]
    )
    public_key = chain.keys()[-1]["data"]["public_key"]
    signature = members[SIGNATURE].decode()
    if not (signature.isalnum() and is_signed(members[MANIFEST], signature, public_key)):
        raise Broken(None, "the manifest is not signed by the ledger's key")
    on_record = files_on_record(each for each in chain.entries if each["type"] != "loss_recorded")
    for name in sorted({*members, *manifest["members"]} - {MANIFEST, SIGNATURE}):
        if name not in members or name not in manifest["members"]:
            raise Broken(None, f"the member {name} has been {'added' if name in members else 'removed'}")
        sequence, digest = on_record.get(name, (None, manifest["members"][name]))
        if not sha256(members[name]) == digest == manifest["members"][name]:
            raise Broken(sequence, f"the member {name} has changed")
    return chain
