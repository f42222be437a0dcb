"""Who is charged for what: the ledger of what is held now, and the meter of what was."""
