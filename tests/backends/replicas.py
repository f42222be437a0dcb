"""What the replicas in these tests run."""

import shlex

from dibs.backends.contract import HealthCommand, Sidecar
from dibs.core.jobs.ids import JobId
from dibs.core.text.units import MIB
from tests.backends.harness import FOR_EVER, PYTHON, Harness

JOB, OTHER = JobId(1), JobId(2)

_GREETER = """
import os, socket, struct
path = os.environ.get("DIBS_LISTEN_SOCKET")
listener = socket.socket(socket.AF_UNIX if path else socket.AF_INET)
listener.bind(path or ("127.0.0.1", int(os.environ["DIBS_LISTEN_PORT"])))
listener.listen(64)
print("listening", flush=True)
while True:
    with listener.accept()[0] as caller:
        uid = struct.unpack("iII", caller.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, 12))[1]
        caller.sendall(b"hello %d" % uid if path else b"hello")
"""
GREET = f"exec {PYTHON} -c {shlex.quote(_GREETER)}"
TELL_ADDRESS = "echo $DIBS_LISTEN_SOCKET$DIBS_LISTEN_PORT > address"


def idle(name: str) -> str:
    """Writes its pid to the file of this name."""
    return f"echo $$ > {name}; exec sleep 1000"


def burn(seconds: float) -> str:
    return f"{PYTHON} -c 'import time\nwhile time.process_time() < {seconds}: pass'"


def sidecar(name: str, script: str, cpu: int = 250, memory: int = 48 * MIB) -> Sidecar:
    return Sidecar(name, ["sh", "-c", script], cpu, memory)


def health(script: str, interval: float = 0.01, timeout: float = FOR_EVER) -> HealthCommand:
    return HealthCommand(["sh", "-c", script], interval, timeout)


def address(local: Harness) -> str:
    return local.until(lambda: local.text("address")).strip()


def greeting(local: Harness) -> bytes:
    local.until(lambda: local.log(JOB))
    with local.connect(JOB) as connection:
        return connection.recv(100)
