"""What a proposed policy would change, from playing the same work under it and under the one in force."""
