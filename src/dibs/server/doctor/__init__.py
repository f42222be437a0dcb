"""What is enforced, what is wrong, and how to mend it. `findings` and `machine` also serve when no server runs."""
