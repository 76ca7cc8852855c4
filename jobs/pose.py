#!/usr/bin/env python3
"""Train the lifter: ray job submit --working-dir . -- python jobs/pose.py"""

from raybody.cli.main import main

if __name__ == "__main__":
    main("train", "pose")
