#!/usr/bin/env python3
"""Train the finder: ray job submit --working-dir . -- python jobs/finder.py"""

from raybody.cli.main import main

if __name__ == "__main__":
    main("train", "finder")
