"""Our finder, checked by the person network, beside DETR. Needs the extra `teachers`.

python benchmarks/detr.py ANNOTATIONS.json [SPLIT]
"""

import sys
from collections import Counter, defaultdict

import cv2
import numpy as np
import torch
from transformers import DetrForObjectDetection

from raybody import Reconstructor
from raybody.evaluation.keypoints import labelled_photos, match_boxes
from raybody.perception.backbones import Standardise

SHORT_SIDE, PERSON, THRESHOLDS = 384, 1, (0.7, 0.9, 0.97)


def main(annotations: str, split: str | None = None) -> None:
    detr = DetrForObjectDetection.from_pretrained("facebook/detr-resnet-50").eval()
    model, counts = Reconstructor(), defaultdict[str, Counter[str]](Counter)
    for photo in labelled_photos(annotations, split):
        scale = SHORT_SIDE / min(photo.pixels.shape[:2])
        pixels = cv2.resize(photo.pixels, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)
        with torch.inference_mode():
            answer = detr(Standardise()(torch.tensor(pixels[None])))
        scores = answer.logits[0].softmax(dim=-1)[:, PERSON].numpy()
        centres, sides = np.split(answer.pred_boxes[0].numpy(), 2, axis=1)
        theirs = np.hstack([centres - sides / 2, centres + sides / 2])
        theirs = theirs * np.tile(photo.pixels.shape[1::-1], 2)
        found = {f"DETR above {least}": theirs[scores > least] for least in THRESHOLDS}
        found["raybody"] = np.reshape([one.box for one in model.predict(photo.pixels)], (-1, 4))
        for name, boxes in found.items():
            matches = match_boxes(photo.boxes, boxes)
            counts[name].update(scored=len(photo.scored), found=len(matches.keys() & photo.scored))
            counts[name].update(reported=len(boxes), real=len(matches))
    for name, own in counts.items():
        recall, precision = own["found"] / own["scored"], own["real"] / own["reported"]
        print(f"{name}: recall {recall:.3f} of {own['scored']}, precision {precision:.3f}")


if __name__ == "__main__":
    main(*sys.argv[1:])
