"""Small files, read and written in as few system calls as may be."""

import os
import re


def read(path: str) -> str:
    """Empty if the file, or the process or cgroup behind it, is gone or closed to us."""
    try:
        descriptor, content = os.open(path, os.O_RDONLY), b""
        try:
            while more := os.read(descriptor, 8192):
                content += more
        finally:
            os.close(descriptor)
    except OSError:
        return ""
    return os.fsdecode(content)


def read_counters(path: str, *names: str) -> dict[str, int]:
    """Those of them that it has, from lines such as `oom_kill 1` or `RssAnon: 4 kB`."""
    found = re.findall(rf"\n({'|'.join(names)}):?[ \t]+(\d+)", f"\n{read(path)}")
    return {name: int(number) for name, number in found}


def write(path: str, value: object) -> None:
    """Sets a control file, which must exist."""
    descriptor = os.open(path, os.O_WRONLY | os.O_TRUNC)
    try:
        os.write(descriptor, str(value).encode())
    finally:
        os.close(descriptor)


def private(path: str, flags: int) -> int:
    """An `opener` for files that only their owner may read."""
    return os.open(path, flags, 0o600)


def replace_durably(path: str, text: str) -> None:
    with open(f"{path}.new", "w", opener=private) as file:
        file.write(text)
        file.flush()
        os.fsync(file.fileno())
    os.replace(f"{path}.new", path)
    directory = os.open(os.path.dirname(path), os.O_RDONLY)
    try:
        os.fsync(directory)
    finally:
        os.close(directory)


def remembered(path: str, first_value: str) -> str:
    """What the file holds, which is `first_value` if it held nothing."""
    if value := read(path):
        return value
    replace_durably(path, first_value)
    return first_value
