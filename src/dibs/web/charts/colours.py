"""A colour for each name, as a class in `charts.css`."""

from collections.abc import Iterable
from zlib import crc32

COLOURS = 8
REST = "hue-rest"


def colours_of(names: Iterable[str]) -> dict[str, str]:
    """A name has its own favourite, on every page and every day. It gives way only to keep a few names apart."""
    distinct = sorted(set(names))
    hues = {name: crc32(name.encode(errors="surrogatepass")) % COLOURS for name in distinct}
    if len(distinct) <= COLOURS:
        owners = {hue: name for name, hue in reversed(hues.items())}
        for name in [name for name in distinct if owners[hues[name]] != name]:
            while hues[name] in owners:
                hues[name] = (hues[name] + 1) % COLOURS
            owners[hues[name]] = name
    return {name: f"hue-{hue}" for name, hue in hues.items()}
