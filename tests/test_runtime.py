import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np

from raybody.runtime.batching import Batching


def test_calls_that_wait_together_share_a_batch_and_keep_their_own_answers():
    sizes = []

    def network(values):
        sizes.append(len(values))
        time.sleep(0.05)
        return [2 * values]

    inputs = [np.full((1 + n % 2, 3 + n % 3), n) for n in range(24)]
    with ThreadPoolExecutor(24) as pool:
        answers = list(pool.map(Batching(network), inputs))
    assert all(np.array_equal(out, 2 * own) for (out,), own in zip(answers, inputs, strict=True))
    assert len(sizes) < 16
