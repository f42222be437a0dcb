"""The flags that say what a service is."""

from collections.abc import Callable
from typing import Any

import click

from dibs.cli.options import after_option, choice_options, resource_options, together

service_options: Callable[[Any], Any] = together(
    click.option("--replicas", metavar="N", help="How many replicas are wanted. Default: 1."),
    resource_options,
    choice_options,
    click.option("--directory", metavar="DIR", help="Where replicas start. Default: here."),
    click.option("--env", metavar="NAME=VALUE", multiple=True, help="A variable, beside those of this shell."),
    after_option,
    click.option("--sidecar", metavar="NAME=COMMAND", multiple=True, help="A further process in each replica."),
    click.option("--sidecar-cpu", metavar="NAME=N", multiple=True, help="A side-car's CPU. Default: 0.1."),
    click.option("--sidecar-memory", metavar="NAME=SIZE", multiple=True, help="A side-car's memory. Default: 128Mi."),
    click.option("--listen", metavar="socket|port", help="What it listens on, to be reached through the proxy."),
    click.option("--idle-timeout", metavar="TIME", help="Stop after this long with no traffic, computation or lease."),
    click.option("--health-command", metavar="COMMAND", help="A replica is healthy while this exits 0."),
    click.option("--health-path", metavar="/PATH", help="A replica is healthy while GET of this succeeds."),
    click.option("--health-interval", metavar="TIME", help="How often to check. Default: 10s."),
    click.option("--health-timeout", metavar="TIME", help="How long one check may take. Default: 5s."),
    click.option("--health-failures", metavar="N", help="Restart after this many failures in a row. Default: 3."),
    click.option("--health-start", metavar="TIME", help="How long a new replica has to pass. Default: 5m."),
    click.option("--tie-break", metavar="newest|oldest|empty-node", help="Who goes among equals. Default: newest."),
    click.option("--min-replicas", metavar="N", help="Autoscale down to no fewer than this. Default: 1."),
    click.option("--max-replicas", metavar="N", help="Turn autoscaling on, up to this many."),
    click.option("--per-replica", metavar="N", help="How much of the pushed demand one replica serves. Default: 1."),
    click.option("--busy-share", metavar="80%", help="Autoscale so that at most this share is busy."),
    click.option("--cooldown", metavar="TIME", help="How long demand stays low before any go. Default: 5m."),
    click.option("--unset", metavar="NAME", multiple=True, help="Drop a setting, such as max-replicas or env.MODE."),
    click.argument("command", nargs=-1),
)

restart_option = click.option("--restart", is_flag=True, help="Roll the replicas over even if nothing has changed.")


def as_options(flags: dict[str, Any]) -> dict[str, Any]:
    """Gathers the three side-car flags by name."""
    options, sidecars = dict(flags), dict[str, dict[str, str]]()
    for flag, key in (("sidecar", "command"), ("sidecar_cpu", "cpu"), ("sidecar_memory", "memory")):
        for text in options.pop(flag):
            name, equals, value = text.partition("=")
            if not equals:
                hint = f"--{flag.replace('_', '-')}"
                raise click.BadParameter(f"{text!r} does not name its side-car. Write NAME={text}.", param_hint=hint)
            sidecars.setdefault(name.strip().lower(), {})[key] = value
    return options | {"sidecars": sidecars or None, "env": options["env"] or None}
