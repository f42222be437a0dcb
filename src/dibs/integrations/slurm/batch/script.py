"""A batch script: its interpreter, its #SBATCH lines, and what looks like a slip in them."""

import re
from collections.abc import Iterator
from difflib import SequenceMatcher
from typing import NamedTuple

from dibs.client.errors import DibsError
from dibs.core.text.decoding import decoded
from dibs.integrations.slurm.batch.flags import DIRECTIVES
from dibs.integrations.slurm.options import invalid

LARGEST_SCRIPT = 2**20  # It reaches the job in the environment, which Linux limits to about twice this.
MOST_SHOWN = 20  # Errors, and warnings.

_MARK = "#SBATCH"
_UNTIDY_MARK = re.compile(rf"\s*{_MARK}(?=\s+-)", re.IGNORECASE)
_PIECE = re.compile(r"""\\(.?)|"([^"]*)"|'([^']*)'|([^\s#])""")
_WORD = re.compile(rf"#.*|(?:{_PIECE.pattern})+")
_LONG_DASH = re.compile(r"(?<!\S)-?[\u2010-\u2015\u2212]\S*")
_CURLY_QUOTE = re.compile(r"[=\s]([\u2018-\u201f])")
_PLACEHOLDER = re.compile(r"<[^<>]+>|\{\{[^{}]+\}\}")


class Script(NamedTuple):
    """`interpreter` is its #! line as Linux splits it: a program, and at most one argument."""

    text: str
    interpreter: list[str]

    @property
    def header_length(self) -> int:
        """How many lines come before its first command."""
        lines = self.text.split("\n")
        return next((place for place, line in enumerate(lines) if line.strip()[:1] not in ("", "#")), len(lines))


class Header(NamedTuple):
    options: list[tuple[str, str]]
    warnings: list[str]
    errors: list[str]


def script_from(data: bytes, name: str) -> Script:
    if len(data) > LARGEST_SCRIPT:
        raise invalid(f"{name} is over 1 MiB. Keep its data in a file of their own.")
    if b"\0" in data:
        raise invalid(f"{name} is a program, or text in UTF-16. Save a script as UTF-8; run a program with --wrap.")
    text = decoded(data, name, "surrogateescape")  # Its commands reach the shell byte for byte.
    if not text.strip():
        raise invalid("Batch script is empty!")
    first = text.lstrip().partition("\n")[0]
    if not first.startswith("#!") or not first[2:].strip():
        raise invalid(f"{name} does not look like a batch script. Its first line must be like #!/bin/bash")
    return Script(text, first[2:].strip().split(maxsplit=1))


def wrapping(command: str) -> Script:
    return Script(f"#!/bin/sh\n{command}\n", ["/bin/sh"])


def header_of(script: Script) -> Header:
    """Every line is looked at, so that one try shows all that is wrong."""
    header, lines, length = Header([], [], []), script.text.split("\n"), script.header_length
    for number, line in enumerate(lines[:length], 1):
        if len(header.errors) == MOST_SHOWN:
            break
        if line.startswith(_MARK):
            try:
                options = _options_in(line.removeprefix(_MARK))
            except DibsError as error:
                header.errors.append(f"line {number}: {error}")
            else:
                header.options.extend(options)
                header.warnings.extend(f"line {number}: {doubt}" for doubt in _doubts_about(options))
        elif options := _options_in_untidy(line):
            header.options.extend(options)
            advice = f"Slurm would skip it, as it does not begin with {_MARK}. To turn it off, write #{_MARK}."
            header.warnings.append(f"line {number} is taken as a directive. {advice}")
        elif slip := _slip_in(line):
            header.warnings.append(f"line {number} is a comment: {slip}")
    for number, line in enumerate(lines[length:], length + 1):
        if "<<" in line or "#!" in line:  # What follows may be another script, which this one writes.
            break
        if line.startswith(_MARK):
            header.warnings.append(f"line {number} is a comment: directives end at the command on line {length + 1}.")
            break
    return header._replace(warnings=header.warnings[:MOST_SHOWN])


def _options_in_untidy(line: str) -> list[tuple[str, str]]:
    """Indented, or in another letter case. Unless it is all options it may be a note, as `#sbatch -n 2 job.sh` is."""
    try:
        return _options_in(line[mark.end() :]) if (mark := _UNTIDY_MARK.match(line)) else []
    except DibsError:
        return []


def _options_in(text: str) -> list[tuple[str, str]]:
    words = list(_words_of(text))
    if re.search("[\udc80-\udcff]", "".join(words)):
        raise invalid("It is not UTF-8 text. Save the script as UTF-8.")
    if dashed := next((word for word in words if _LONG_DASH.match(word)), None):
        name = re.sub(r"^\W+", "", dashed)
        meant = f"-{name}" if re.match(r"\w(?![a-z])", name) else f"--{name}"
        raise invalid(f"{dashed} has a long dash, as pasted from a document. Type {meant}")
    if curly := _CURLY_QUOTE.search(re.sub(r"""#.*|"[^"]*"|'[^']*'""", "", text)):
        raise invalid(f'{curly[1]} is a curly quote, as pasted from a document. Type "')
    options, stray = DIRECTIVES.parse(words)
    if stray and (placeholder := _PLACEHOLDER.search(" ".join(words))):
        raise invalid(f"{placeholder[0]} is a placeholder. Fill it in, or remove the line.")
    if stray and stray[0].lower() in ("hetjob", "packjob"):
        raise DibsError("unsupported", "hetjob is not supported. Submit each part as a job of its own.")
    if stray:
        raise invalid(f"{stray[0]!r} belongs to no option. Quote a value that has spaces, and put none around =.")
    return options


def _words_of(text: str) -> Iterator[str]:
    """As a shell would split them, except that a # begins a comment even inside a word."""
    for word in _WORD.finditer(text):
        if word[0].startswith("#"):
            return
        pieces = list(_PIECE.finditer(word[0]))
        if any(piece[4] in ("'", '"') for piece in pieces):
            raise invalid(f"A quote in {word[0]} is never closed.")
        yield "".join(filter(None, (group for piece in pieces for group in piece.groups())))


def _doubts_about(options: list[tuple[str, str]]) -> Iterator[str]:
    for _, value in options:
        if placeholder := _PLACEHOLDER.search(value):
            yield f"{placeholder[0]} looks like a placeholder that was not filled in."
        elif variable := re.search(r"\$\{?[A-Za-z_]\w*\}?|^~(?=/)", value):
            yield f"{variable[0]} is taken as it stands, since no shell reads a directive."


def _slip_in(line: str) -> str | None:
    """##SBATCH, # SBATCH and #xSBATCH are how people turn a line off on purpose."""
    match = re.match(r"\s*(#\w{1,20})\s+[-\u2010-\u2015]", line)
    if match is None or re.fullmatch(r"#.+SBATCH", match[1]):
        return None
    if match[1] == _MARK:
        return f"{_MARK} counts only at the very start of a line."
    if match[1] in ("#PBS", "#BSUB", "#SLURM"):
        return f"Dibs reads no {match[1]} lines. Write it with {_MARK}."
    if SequenceMatcher(None, match[1].upper(), _MARK).ratio() > 0.7:
        return f"it begins with {match[1]}. Did you mean {_MARK}?"
    return None
