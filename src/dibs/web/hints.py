"""The API's advice names commands and flags. A page has a control for each, so it gives the advice in other words."""

import re

REWORDED = {
    r" `dibs [a-z -]+` (lists|shows) [a-z ]+\.": "",
    r" (See|Start from|For a service, use) `dibs [a-z ]+`\.": "",
    r" `dibs retry \S+` runs it again\.": "",
    r" Put one after --, as in: .*": "",
    r"waits for `dibs resume \S+`": "waits to be resumed",
    r"waits for `dibs node resume \S+`": "waits for the node to be resumed",
    r"With --retries it": "With retries it",
    r"Ask for (more|fewer) with --(memory|nodes|slots)\.": r"Ask for \1 \2.",
    r"Name one with --image\.": "Choose one.",
    r"Leave out --(image|pool|nodes)\.": r"Leave out the \1.",
    r"Only --deadline or --force would interrupt a task\.": "No task is interrupted.",
    r"`dibs service unprotect` lets one go\.": "Lifting a protection lets one go.",
    r"Run `dibs service unprotect [^`]*`, or add --force\.": "Unprotect it first, or choose to interrupt.",
    r"Run `dibs service unprotect [^`]*`\.": "Unprotect it first.",
    r"`dibs logs \S+` has its output\.": "Its log has its output.",
    r": see `dibs events \S+`\.": ".",
    r"`dibs service demand \S+ N` says": "it is told",
    r"`dibs service start[^`]*` starts it again\.": "Start it again first.",
    r" With --fit, each step gets the nearest that you may have\.": "",
    r"Change --min-replicas or --max-replicas with `[^`]*`\.": "Change its autoscaling first.",
    r"Change that with `dibs service update`.*": "Change that on the service's page.",
}


def reworded(sentence: str) -> str:
    if "`dibs " in sentence or " --" in sentence:
        for hint, words in REWORDED.items():
            sentence = re.sub(hint, words, sentence)
    return sentence
