"""One file as different editors and people would save it. None of these changes its meaning."""

import re

SAVED_AS = {
    "as it is": lambda text: text,
    "CRLF": lambda text: text.replace("\n", "\r\n"),
    "CR": lambda text: text.replace("\n", "\r"),
    "a byte order mark": lambda text: "\ufeff" + text,
    "no last newline": str.rstrip,
    "trailing spaces": lambda text: text.replace("\n", "  \n"),
    "trailing tabs": lambda text: text.replace("\n", "\t\n"),
    "a tab after each colon": lambda text: text.replace(": ", ":\t"),
    "spaces around colons": lambda text: text.replace(": ", " :  "),
    "blank lines and comments": lambda text: "# Ours\n---\n" + text.replace("\n", "  # note\n\n"),
    "a closing marker": lambda text: text + "---\n",
    "indented as a whole": lambda text: re.sub(r"(?m)^", "    ", text),
    "capital keys": lambda text: re.sub(r"\w+(?=:\s)", lambda key: key[0].upper(), text),
    "hyphens in keys": lambda text: re.sub(r"\w+(?=:\s)", lambda key: key[0].replace("_", "-"), text),
    "no-break spaces from a web page": lambda text: text.replace(" ", "\N{NO-BREAK SPACE}"),
}
