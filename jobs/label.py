#!/usr/bin/env python3
"""Label a folder: ray job submit --working-dir . -- python jobs/label.py SRC OUT"""

from raybody.cli.main import main

if __name__ == "__main__":
    main("label")
