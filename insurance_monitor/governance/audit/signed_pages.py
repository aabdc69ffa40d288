"""The pages in a store that lead to its reports. They change as months pass, so each carries its own signature."""

from insurance_monitor.governance.audit.chain import Broken, Chain
from insurance_monitor.store.signing import is_signed
from insurance_monitor.store.store import MONTHS, Store

OPENING, CLOSING = b"\n<!-- signature ", b" -->\n"


def put_signed_page(store: Store, name: str, page: bytes) -> None:
    with store.read() as records:
        key = store.keys.find(records.public_key_in_force() or "")
    store.put_report(MONTHS, name, page + OPENING + key.sign(page).hex().encode() + CLOSING)


def check_signed_pages(store: Store, chain: Chain) -> None:
    """One that is missing is no fault, since they hold nothing that the ledger does not."""
    keys = [entry["data"]["public_key"] for entry in chain.of_type("key_created", "key_rotated")]
    for file in (store.folder / "reports" / MONTHS).glob("*.html"):
        page, _, ending = file.read_bytes().rpartition(OPENING)
        signature = ending.removesuffix(CLOSING).decode(errors="replace")
        if not (signature.isalnum() and any(is_signed(page, signature, key) for key in keys)):
            raise Broken(
                None,
                f"the page reports/{MONTHS}/{file.name} has changed. It is not evidence: restore it or delete it",
            )
