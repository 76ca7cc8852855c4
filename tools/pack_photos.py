"""Writes a small copy of a data set, less its test photos, which `--data` takes in its place.

python tools/pack_photos.py DATA OUT [--side PIXELS] [--quality Q] [--empty-share SHARE]
"""

import argparse
import random

from raybody.datasets import packed
from raybody.datasets.annotated_photos import open_annotated
from raybody.datasets.annotations import AnnotatedPhoto
from raybody.io.storage import open_new_folder


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data")
    parser.add_argument("out")
    parser.add_argument("--side", type=int, default=448)
    parser.add_argument("--quality", type=int, default=65)
    parser.add_argument("--empty-share", type=float, default=1, help="of photos without people")
    options, rng = parser.parse_args(), random.Random(0)

    def is_kept(photo: AnnotatedPhoto) -> bool:
        is_wanted = bool(photo.people) or rng.random() < options.empty_share
        return is_wanted and not photo.is_for_testing

    data = open_annotated(options.data).where(is_kept)
    packed.write(data, open_new_folder(options.out), options.side, options.quality)


if __name__ == "__main__":
    main()
