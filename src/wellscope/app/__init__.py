"""The browser interface, served on the loopback address only."""
