"""`python -m wellscope`."""

from wellscope.cli import main

main()
