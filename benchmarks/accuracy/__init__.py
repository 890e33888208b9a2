"""Accuracy on public data and on simulations. A check takes a data and a temporary directory, and yields metrics."""
