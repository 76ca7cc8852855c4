#!/usr/bin/env python3
"""Fine-tune on clothed people: ray job submit --working-dir . -- python jobs/phase2.py"""

from raybody.cli.main import main

if __name__ == "__main__":
    main("train", "phase2")
