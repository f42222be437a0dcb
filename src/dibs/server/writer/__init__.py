"""The one writer, which alone changes the state and the rows."""
