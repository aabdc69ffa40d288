"""Finds a book's store without needing its data, its model or the rest of its settings."""

from insurance_monitor.config.book import BookAddress, StoreSettings, load_address
from insurance_monitor.errors import ConfigError
from insurance_monitor.locations import Location, matching
from insurance_monitor.store.signing import Checkpoint
from insurance_monitor.store.store import Store


def open_store(path: Location, *, create: bool = False) -> Store:
    """From the book file or, once that has gone, from a SQLite store's folder or a book's subfolder of it."""
    path = path.absolute()
    path = path / "monitor.toml" if (path / "monitor.toml").is_file() else path
    if path.is_file():
        return Store(load_address(path), path.parent, create=create)
    return _store_within(path if path.is_dir() else path.parent / "store", path)


def store_of_broken_book(path: Location) -> Store:
    """If not even its name can be read, the one store beside it, provided that no other book is there."""
    folder = path if path.is_dir() else path.parent
    file = folder / "monitor.toml" if path.is_dir() else path
    try:
        return Store(load_address(file), folder)
    except ConfigError:
        if not file.exists() or len(list(folder.glob("*.toml"))) > 1:
            raise
        return _store_within(folder.absolute() / "store", path)


def _store_within(place: Location, path: Location) -> Store:
    patterns = ("checkpoints", "*/checkpoints", "store/*/checkpoints")
    found = {file.parent: file for pattern in patterns for file in matching(f"{pattern}/*.json", place)[::-1]}
    if len(found) != 1:
        raise ConfigError(
            f"There is no book file at {path}. Give one, or the book's own folder inside the store."
        )
    ((folder, first),) = found.items()
    name = Checkpoint.from_bytes(first.read_bytes()).book
    return Store(BookAddress(name=name, store=StoreSettings(folder=".")), folder.parent.parent)
