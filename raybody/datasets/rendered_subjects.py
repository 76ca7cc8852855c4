"""A few people in several outfits, rendered on demand, so that phase 2 runs with no data."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np

from raybody import assets
from raybody.body.family import BodyFamily
from raybody.datasets.clips import Clip, DataSet, Recording, StoredShape
from raybody.io.images import Pixels
from raybody.io.storage import FileInfo, open_folder
from raybody.rendering.backgrounds import Backgrounds
from raybody.rendering.outfits import OUTFITS, Outfit
from raybody.synthesis.filming import FilmedPerson, Filming

_SUBJECTS, _FRAMES, _SIZE = 12, 12, 320


def rendered_subjects(bodies: BodyFamily, backgrounds: str | None) -> DataSet:
    filming = Filming(bodies, Backgrounds.open(backgrounds), OUTFITS, _FRAMES, 0, "train")
    data = DataSet("rendered people", open_folder(assets.OPEN_BODY.parent), [])
    for number in range(_SUBJECTS):
        rng, name = filming.rng(number), f"person-{number + 1}"
        subject = filming.subject(number % 2 == 1, rng)
        for sequence, outfit in filming.wardrobe(rng).items():
            file, seed = FileInfo(f"{name}/{sequence}", 0, ""), len(data.clips)
            data.clips.append(
                _RenderedClip(data.folder, file, name, sequence, filming, subject, outfit, seed)
            )
    return data


@dataclass(frozen=True)
class _RenderedClip(Clip):
    filming: Filming
    person: FilmedPerson
    clothes: Outfit
    seed: int

    def open(self) -> Recording:
        rng, person = np.random.default_rng(self.seed), self.person
        renders = list(self.filming.turn_around(person, self.clothes, _SIZE, rng))

        def decode(wanted: Iterable[int]) -> Iterator[tuple[int, Pixels]]:
            return ((index, renders[index].image) for index in wanted)

        keypoints = np.insert([render.keypoints_2d for render in renders], 2, 1, axis=-1)
        shape = StoredShape(person.betas, person.gender, person.body.id)
        return Recording(len(renders), decode, shape, keypoints)
