"""Model-labels what a data set leaves out: SAM's masks of its people, or DETR's missing people.

python tools/teach.py masks|boxes DATA LABELS.json.gz [--minutes N]

It adds to LABELS, and goes on where it stopped. Photos with large people come first.
"""

import argparse
import time
from pathlib import Path

import cv2
import numpy as np
import torch
from pycocotools import mask as coco_masks
from transformers import DetrForObjectDetection, Sam2Config, Sam2Model

from raybody.datasets.annotated_photos import decode_photo, open_annotated
from raybody.datasets.annotations import VISIBLE, AnnotatedPhoto, RunLengths
from raybody.datasets.model_labels import ModelLabels, PhotoLabels
from raybody.geometry.boxes import area, intersection_over_union
from raybody.io.images import Pixels

SAM, DETR = "facebook/sam2.1-hiera-tiny", "facebook/detr-resnet-50"
SAM_SIDE = 448  # a multiple of all its windows, and a fifth of the cost of its own 1,024
MASK_SIDE, SMALLEST_MASKED = 336, 70
LEAST_MASK_QUALITY, LEAST_BOX_AGREEMENT = 0.7, 0.7
DETR_PIXELS, DETR_PERSON = 352 * 480, 1
SURE_SCORE, POSSIBLE_SCORE = 0.95, 0.4


def as_input(pixels: Pixels, size: tuple[int, int]) -> torch.Tensor:
    scaled = cv2.resize(pixels, size, interpolation=cv2.INTER_CUBIC) / 255
    standard = (scaled - (0.485, 0.456, 0.406)) / (0.229, 0.224, 0.225)
    return torch.tensor(standard[None], dtype=torch.bfloat16).permute(0, 3, 1, 2)


class MaskTeacher:
    name = SAM

    def __init__(self) -> None:
        config = Sam2Config.from_pretrained(SAM)
        config.vision_config.backbone_feature_sizes = [[SAM_SIDE // n] * 2 for n in (4, 8, 16)]
        config.prompt_encoder_config.image_size = SAM_SIDE
        self._model = Sam2Model.from_pretrained(SAM, config=config).eval().bfloat16()

    @staticmethod
    def is_done(labels: PhotoLabels) -> bool:
        return bool(labels.masks)

    def __call__(
        self, photo: AnnotatedPhoto, pixels: Pixels, size: np.ndarray, labels: PhotoLabels
    ) -> None:
        features = self._model.get_image_embeddings(as_input(pixels, (SAM_SIDE, SAM_SIDE)))
        for number, person in enumerate(photo.people):
            box = np.array(person.box)
            if person.mask or np.max(box[2:] - box[:2]) < SMALLEST_MASKED:
                continue
            prompts = {"input_boxes": torch.tensor(box * np.tile(SAM_SIDE / size, 2))[None, None]}
            keypoints = np.reshape(person.keypoints or [], (-1, 3))
            # The nose, shoulders, hips and knees lie well inside the outline.
            sure = [k for k in (0, 5, 6, 11, 12, 13, 14) if k < len(keypoints)]
            points = keypoints[sure][keypoints[sure, 2] == VISIBLE, :2] * SAM_SIDE / size
            if len(points):
                prompts["input_points"] = torch.tensor(points)[None, None]
            answer = self._model(
                image_embeddings=features,
                multimask_output=False,
                **{name: values.float() for name, values in prompts.items()},
            )
            logits = answer.pred_masks[0, 0, 0].float().numpy()
            mask = cv2.resize(logits, (MASK_SIDE, MASK_SIDE), interpolation=cv2.INTER_CUBIC) > 0
            x, y, width, height = cv2.boundingRect(mask.view(np.uint8))
            own_box = np.array([x, y, x + width, y + height]) * np.tile(size / MASK_SIDE, 2)
            agrees = intersection_over_union(own_box, box) > LEAST_BOX_AGREEMENT
            if agrees and answer.iou_scores.item() > LEAST_MASK_QUALITY:
                counts = coco_masks.encode(np.asfortranarray(mask.view(np.uint8)))["counts"]
                labels.masks[number] = RunLengths(size=mask.shape, counts=counts.decode())


class BoxTeacher:
    name = DETR

    def __init__(self) -> None:
        self._model = DetrForObjectDetection.from_pretrained(DETR).eval().bfloat16()
        self._model.to(memory_format=torch.channels_last)

    @staticmethod
    def is_done(labels: PhotoLabels) -> bool:
        return labels.missing is not None

    def __call__(
        self, photo: AnnotatedPhoto, pixels: Pixels, size: np.ndarray, labels: PhotoLabels
    ) -> None:
        width, height = 32 * np.round(size * np.sqrt(DETR_PIXELS / size.prod()) / 32).astype(int)
        answer = self._model(as_input(pixels, (width, height)))
        scores = answer.logits[0].float().softmax(dim=-1)[:, DETR_PERSON].numpy()
        centres, sides = np.split(answer.pred_boxes[0].float().numpy(), 2, axis=1)
        boxes = np.hstack([centres - sides / 2, centres + sides / 2]) * np.tile(size, 2)
        known, labels.missing = [person.box for person in photo.people], []
        for index in np.argsort(-scores)[: np.sum(scores > POSSIBLE_SCORE)]:
            overlap = intersection_over_union(np.reshape(known, (-1, 4)), boxes[index])
            if overlap.max(initial=0) < 0.5:
                known.append(box := tuple(boxes[index].round().tolist()))
                is_sure = scores[index] > SURE_SCORE and overlap.max(initial=0) < 0.3
                (labels.missing if is_sure else labels.unsure).append(box)


def people_s_share(photo: AnnotatedPhoto) -> float:
    """Roots, so that several middling people outweigh one huge face."""
    boxes = [
        one.box for one in photo.people if sum(map(bool, (one.keypoints or [1] * 51)[2::3])) > 6
    ]
    return float(np.sqrt(area(np.reshape(boxes, (-1, 4)))).sum())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("what", choices=["masks", "boxes"])
    parser.add_argument("data")
    parser.add_argument("labels", type=Path)
    parser.add_argument("--minutes", type=float, default=np.inf)
    options = parser.parse_args()
    data = open_annotated(options.data)
    labels = ModelLabels.open(str(options.labels)) if options.labels.exists() else ModelLabels()
    teacher = MaskTeacher() if options.what == "masks" else BoxTeacher()
    labels.labelled_by[options.what] = teacher.name
    photos = sorted((one for one in data if not one.is_for_testing), key=people_s_share)[::-1]
    deadline = time.monotonic() + 60 * options.minutes
    for number, photo in enumerate(photos, start=1):
        own = labels.photos.setdefault(photo.base_name, PhotoLabels())
        if not teacher.is_done(own):
            pixels, scale = decode_photo(data.folder, photo)
            with torch.inference_mode():
                teacher(photo, pixels, pixels.shape[1::-1] / scale, own)
        is_last = number == len(photos) or time.monotonic() > deadline
        if is_last or number % 100 == 0:
            options.labels.write_bytes(labels.to_bytes())
            print(f"{number} of {len(photos)} photos", flush=True)
        if is_last:
            break


if __name__ == "__main__":
    main()
