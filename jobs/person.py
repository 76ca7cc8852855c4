#!/usr/bin/env python3
"""Train the person network: ray job submit --working-dir . -- python jobs/person.py"""

from raybody.cli.main import main

if __name__ == "__main__":
    main("train", "person")
