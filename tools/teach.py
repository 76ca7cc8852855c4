"""Model-labels what a data set leaves out: SAM's masks of its people, or DETR's missing people.

python tools/teach.py masks|boxes DATA LABELS.json.gz [--minutes N] [--model FOLDER]

It adds to LABELS, and goes on where it stopped. Large people come first. It uses a GPU if it can.
"""

import argparse
import os
import time
from collections.abc import Generator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import cv2
import numpy as np
import torch
from torch.utils.data import DataLoader, Dataset
from transformers import DetrForObjectDetection, Sam2Config, Sam2Model

from raybody.datasets.annotated_photos import open_annotated
from raybody.datasets.annotations import AnnotatedPhotos, RunLengths
from raybody.datasets.decoding import encode_mask
from raybody.datasets.model_labels import ModelLabels, PhotoLabels
from raybody.geometry.boxes import (
    box_around,
    box_of_mask,
    centre_of,
    intersection_over_union,
    size_of,
)
from raybody.geometry.crops import Pyramid, inverse, resample, scaling, transform
from raybody.perception.backbones import Standardise
from raybody.perception.framing import State
from raybody.samples.annotated import scene_in, true_person

SAM, DETR = "facebook/sam2.1-hiera-tiny", "facebook/detr-resnet-50"
SAM_SIDE = 768  # for one person, at half the cost of its own 1,024
CROP_SIDE, CROP_MARGIN, SMALLEST_MASKED = 256, 1.25, 110
INNER_KEYPOINTS = [0, 5, 6, 11, 12, 13, 14]  # the nose, shoulders, hips and knees
NO_POINT = -10  # as SAM pads its prompts
LEAST_MASK_QUALITY, LEAST_BOX_AGREEMENT, LEAST_JOINTS_INSIDE = 0.75, 0.75, 0.85
DETR_PIXELS, DETR_PERSON = 352 * 480, 1
SURE_SCORE, POSSIBLE_SCORE = 0.95, 0.4
DEVICE = "cuda" if torch.cuda.is_available() else "cpu"


@dataclass
class Prompts(Dataset[dict[str, np.ndarray]]):
    """A square crop of each person, with their box and a few points on them."""

    data: AnnotatedPhotos
    entries: list[tuple[int, int]]

    def __len__(self) -> int:
        return len(self.entries)

    def __getitem__(self, row: int) -> dict[str, np.ndarray]:
        index, number = self.entries[row]
        photo = self.data[index]
        scene, scale = scene_in(self.data.folder, photo)
        person = true_person(self.data.folder, photo, photo.people[number], scene, scale)
        side = CROP_MARGIN * size_of(person.box).max()
        image_from_crop = scaling(side / CROP_SIDE, centre_of(person.box) - side / 2)
        points = transform(inverse(image_from_crop), person.points)
        is_visible = person.states[:, State.VISIBLE] & np.isfinite(points[:, 0])
        return {
            "entry": np.array([index, number]),
            "pixels": Pyramid(scene.image).crop(image_from_crop, (CROP_SIDE, CROP_SIDE)),
            "box": transform(inverse(image_from_crop), person.box.reshape(2, 2)).ravel(),
            "points": np.nan_to_num(points),
            "is_visible": is_visible,
            "image_from_crop": image_from_crop,
            "image_size": scene.bounds[2:].astype(int),
            "is_box_guessed": np.array(not photo.people[number].tells_face),
        }


def add_masks(data: AnnotatedPhotos, labels: ModelLabels, source: str) -> Generator[None]:
    config: Any = Sam2Config.from_pretrained(source)
    config.vision_config.backbone_feature_sizes = [[SAM_SIDE // n] * 2 for n in (4, 8, 16)]
    config.prompt_encoder_config.image_size = SAM_SIDE
    sam = Sam2Model.from_pretrained(source, config=config).eval().to(DEVICE)
    standardise, zoom = Standardise().to(DEVICE), SAM_SIDE / CROP_SIDE
    wanted = sorted(
        (-size, index, number)
        for index, photo in enumerate(map(labels.added_to, data))
        for number, person in enumerate(photo.people)
        if not (person.mask or photo.is_for_testing)
        and (size := size_of(np.array(person.box)).max()) > SMALLEST_MASKED
    )
    prompts, workers = Prompts(data, [entry[1:] for entry in wanted]), (os.cpu_count() or 1) // 3
    batches = DataLoader(prompts, 32 if DEVICE == "cuda" else 1, num_workers=workers)

    def keep(batch: dict[str, torch.Tensor], logits: np.ndarray, qualities: np.ndarray) -> None:
        for row in np.flatnonzero(qualities > LEAST_MASK_QUALITY):
            prompt = {name: values[row].numpy() for name, values in batch.items()}
            if mask := checked_mask(prompt, logits[row]):
                index, number = prompt["entry"].tolist()
                labels.photos.setdefault(data[index].base_name, PhotoLabels()).masks[number] = mask

    with ThreadPoolExecutor(1) as pool:
        for batch in batches:
            pixels = standardise(batch["pixels"].to(DEVICE))
            points = zoom * batch["points"][:, None, INNER_KEYPOINTS].float()
            is_given = batch["is_visible"][:, None, INNER_KEYPOINTS]
            with torch.inference_mode(), torch.autocast(DEVICE, torch.bfloat16):
                answer = sam(
                    torch.nn.functional.interpolate(pixels, scale_factor=zoom, mode="bicubic"),
                    input_points=points.to(DEVICE),
                    input_labels=torch.where(is_given, 1, NO_POINT).to(DEVICE),
                    input_boxes=zoom * batch["box"][:, None].float().to(DEVICE),
                    multimask_output=False,
                )
            outputs = answer.pred_masks, answer.iou_scores
            pool.submit(keep, batch, *(one[:, 0, 0].float().cpu().numpy() for one in outputs))
            yield


def checked_mask(prompt: dict[str, np.ndarray], logits: np.ndarray) -> RunLengths | None:
    """Over the whole photo, if it fills the box and holds the joints that can be seen."""
    logits = cv2.resize(logits, (CROP_SIDE, CROP_SIDE), interpolation=cv2.INTER_CUBIC)
    agreement = intersection_over_union(box_of_mask(logits > 0), prompt["box"])
    x, y = prompt["points"][prompt["is_visible"]].astype(int).clip(0, CROP_SIDE - 1).T
    near = cv2.dilate((logits > 0).view(np.uint8), np.ones((9, 9), np.uint8))
    if agreement < LEAST_BOX_AGREEMENT - 0.15 * prompt["is_box_guessed"]:
        return None
    if near[y, x].sum() < LEAST_JOINTS_INSIDE * len(x):
        return None
    crop_from_image, size = inverse(prompt["image_from_crop"]), prompt["image_size"].tolist()
    return encode_mask(resample(logits, crop_from_image, size, beyond=-10) > 0)


def add_boxes(data: AnnotatedPhotos, labels: ModelLabels, source: str) -> Generator[None]:
    detr = DetrForObjectDetection.from_pretrained(source).eval().to(DEVICE)
    standardise = Standardise().to(DEVICE)
    for photo in map(labels.added_to, data):
        if photo.lists_everyone or photo.is_for_testing:
            continue
        scene, scale = scene_in(data.folder, photo)
        size = scene.bounds[2:] / scale
        shown = (32 * np.round(size * np.sqrt(DETR_PIXELS / size.prod()) / 32)).astype(int)
        pixels = cv2.resize(scene.image, shown.tolist(), interpolation=cv2.INTER_CUBIC)
        with torch.inference_mode(), torch.autocast(DEVICE, torch.bfloat16):
            answer = detr(standardise(torch.tensor(pixels[None], device=DEVICE)))
        scores = answer.logits[0].float().softmax(dim=-1)[:, DETR_PERSON].cpu().numpy()
        centres, sides = np.split(answer.pred_boxes[0].float().cpu().numpy(), 2, axis=1)
        boxes = box_around(centres, sides) * np.tile(size, 2)
        own = labels.photos.setdefault(photo.base_name, PhotoLabels())
        known, own.missing = [person.box for person in photo.people], []
        for index in np.argsort(-scores)[: np.sum(scores > POSSIBLE_SCORE)]:
            overlap = intersection_over_union(np.reshape(known, (-1, 4)), boxes[index])
            if overlap.max(initial=0) < 0.5:
                known.append(box := tuple(boxes[index].round().tolist()))
                is_sure = scores[index] > SURE_SCORE and overlap.max(initial=0) < 0.3
                (own.missing if is_sure else own.unsure).append(box)
        yield


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("what", choices=["masks", "boxes"])
    parser.add_argument("data")
    parser.add_argument("labels", type=Path)
    parser.add_argument("--minutes", type=float, default=np.inf)
    parser.add_argument("--model", help="a local copy of the teacher")
    options = parser.parse_args()
    cv2.setNumThreads(1)  # its pool of threads does not survive a fork
    labels = ModelLabels.open(str(options.labels)) if options.labels.exists() else ModelLabels()
    teach, teacher = (add_masks, SAM) if options.what == "masks" else (add_boxes, DETR)
    labels.labelled_by[options.what] = teacher
    steps, deadline = teach(open_annotated(options.data), labels, options.model or teacher), None
    try:
        for _ in steps:
            deadline = deadline or time.monotonic() + 60 * options.minutes
            if time.monotonic() > deadline:
                break
    finally:
        steps.close()  # waits for the masks that are still being encoded
        options.labels.write_bytes(labels.to_bytes())
    masks = sum(len(own.masks) for own in labels.photos.values())
    print(f"{options.labels} has {masks} masks, and labels for {len(labels.photos)} photos")


if __name__ == "__main__":
    main()
