"""The pages. They are a client of the API like any other, and hold no rules of their own."""
