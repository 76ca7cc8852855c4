"""Writes COCO's JSON for the masks of Clothing Co-Parsing (Yang, Luo and Lin, 2014).

python tools/coco_from_ccp.py FOLDER
"""

import json
import sys
from pathlib import Path

import cv2
import numpy as np
from scipy.io import loadmat

from raybody.datasets.decoding import encode_mask

CARRIED = 2, 33, 56  # its numbers for a bag, a purse and a wallet
STRAP = cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (25, 25))


def main(folder: Path) -> None:
    images, annotations = [], []
    for number, file in enumerate(sorted(folder.glob("annotations/pixel-level/*.mat"))):
        labels = loadmat(file)["groundtruth"]
        worn = ((labels > 0) & ~np.isin(labels, CARRIED)).view(np.uint8)
        mask = cv2.morphologyEx(worn, cv2.MORPH_CLOSE, STRAP) & (labels > 0)
        images.append({"id": number, "file_name": f"photos/{file.stem}.jpg"})
        annotations.append(
            {
                "image_id": number,
                "category_id": 1,
                "bbox": cv2.boundingRect(mask),
                "segmentation": encode_mask(mask > 0).model_dump(),
            }
        )
    coco = {
        "images": images,
        "annotations": annotations,
        "categories": [{"id": 1, "name": "person"}],
    }
    (folder / "people.json").write_text(json.dumps(coco))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
