"""Real data sets live beside the checkout and are never committed."""

from pathlib import Path

from rigs.absent import Absent

DATA = Path(__file__).resolve().parents[2] / "shared" / "data"


def need_data(*folders):
    if lacking := [name for name in folders if not (DATA / name).is_dir()]:
        raise Absent(f"not in ../shared/data: {', '.join(lacking)}")
