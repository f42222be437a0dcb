"""Records the surface of this version, as the last step before it is released: python -m tests.releases.surface"""

import tempfile
from contextlib import closing
from importlib.metadata import version
from pathlib import Path

from tests.releases.surface import record, surface_of
from tests.site import Site

with tempfile.TemporaryDirectory() as folder, closing(Site(Path(folder))) as site:
    surface = surface_of(site.start())
path = Path(__file__).parents[1] / version("dibs") / "surface.txt"
if path.exists():
    for breach in record.breaches(record.parse(path.read_text()), surface):
        print(f"No longer promised: {breach}")
path.parent.mkdir(exist_ok=True)
path.write_text(record.as_text(surface))
print(f"Wrote {path}.")
