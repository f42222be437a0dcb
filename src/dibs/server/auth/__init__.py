"""Who is calling, and what that lets them do: people, tokens, and signing a browser in."""
