"""`dibs completion`, and the shells' side of it. Click finds what is being typed, and `candidates` its values."""

import os
import re
from typing import Any

import click
from click.shell_completion import (
    BashComplete,
    CompletionItem,
    FishComplete,
    ShellComplete,
    ZshComplete,
    add_completion_class,
    split_arg_string,
)

from dibs.cli.completion.candidates import offer_values
from dibs.cli.output import json_option, print_json

Items = list[CompletionItem[Any]]

# Click's own script expands what it is given, and splits words at : and @.
_BASH = """\
%(complete_func)s() {
    local item program=${1/#\\~/$HOME}
    COMPREPLY=()
    while IFS= read -r item; do
        case $item in
        plain,*) COMPREPLY+=("${item#plain,}") ;;
        file,*) compopt -o default ;;
        dir,*) compopt -o dirnames ;;
        esac
    done < <(env COMP_WORDS="${COMP_LINE:0:COMP_POINT}" COMP_CWORD="$2" %(complete_var)s=bash_complete "$program")
}
complete -o nosort -F %(complete_func)s %(prog_name)s
"""
_WITHIN = {
    "'": str.maketrans({"'": r"'\''"}),
    '"': str.maketrans({"$": r"\$", "`": r"\`", '"': r"\"", "\\": r"\\", "!": r'"\!"'}),
}
_END = "\ue000"  # Stands for the cursor, so that there is always a last word.


class _WithValues(ShellComplete):
    def get_completions(self, args: list[str], incomplete: str) -> Items:
        assert isinstance(self.cli, click.Group)
        context = click.Context(self.cli)
        for name in set(args).intersection(self.cli.list_commands(context)):
            if command := self.cli.get_command(context, name):
                offer_values(command, name)
        return super().get_completions(args, incomplete)


class _Bash(_WithValues, BashComplete):
    """It is told the line up to the cursor, and the end of that which bash is going to replace."""

    source_template = _BASH

    def get_completion_args(self) -> tuple[list[str], str]:
        *words, last = split_arg_string(os.environ["COMP_WORDS"] + _END)
        return words[1:], last.removesuffix(_END)

    def format_completion(self, item: CompletionItem[Any]) -> str:
        line, replaced = os.environ["COMP_WORDS"], os.environ["COMP_CWORD"]
        quote = line.removesuffix(replaced)[-1:]
        quote = quote if quote in ("'", '"') else ""
        typed = re.sub(r"^--[^=]+=", "", self.get_completion_args()[1])
        kept = len(typed) - len(split_arg_string(quote + replaced + _END)[-1].removesuffix(_END))
        return f"{item.type},{_escaped(item.value[max(0, kept) :], quote)}"


def _escaped(text: str, quote: str) -> str:
    """For a place that is within this quote, or within none."""
    if not quote:
        return re.sub(r"[^\w@%+=:,./-]", r"\\\g<0>", text)
    text = text.translate(_WITHIN[quote])
    # Readline takes a quote at either end for the one that opens or closes the word.
    return quote * text.startswith(quote) + text + quote * text.endswith(quote)


class _Zsh(_WithValues, ZshComplete):
    pass


class _Fish(_WithValues, FishComplete):
    source_template = FishComplete.source_template.replace("string split", "string split --max 1")


_SHELLS = {shell.name: shell for shell in (_Bash, _Zsh, _Fish)}


def register_shells() -> None:
    for shell in _SHELLS.values():
        add_completion_class(shell)


@click.command()
@click.argument("shell", type=click.Choice(list(_SHELLS), case_sensitive=False))
@json_option
def completion(shell: str, as_json: bool) -> None:
    """Print the script that makes Tab complete commands and ids.

    \b
    In ~/.bashrc:                   eval "$(dibs completion bash)"
    In ~/.zshrc, after compinit:    eval "$(dibs completion zsh)"
    In ~/.config/fish/config.fish:  dibs completion fish | source
    """
    root = click.get_current_context().find_root().command
    script = _SHELLS[shell](root, {}, "dibs", "_DIBS_COMPLETE").source()
    if as_json:
        print_json({"script": script})
    else:
        click.echo(script, nl=False)
