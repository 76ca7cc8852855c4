"""Runs in an environment with raybody 0.1. Prints the mean CPU seconds of the photos."""

import sys
import time

from raybody import Reconstructor

model, paths = Reconstructor(threads=1), sys.argv[1:]
model.predict(paths[0])
started = time.process_time()
for path in paths:
    model.predict(path)
print((time.process_time() - started) / len(paths))
