#!/usr/bin/env python3
"""Train the shape network: ray job submit --working-dir . -- python jobs/phase1.py"""

from raybody.cli.main import main

if __name__ == "__main__":
    main("train", "phase1")
