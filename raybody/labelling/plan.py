"""What a run has to do to OUT, and the swap that ends it.

A part that replaces rows waits in `_staged`, and the old parts stay until every new one is written.
So a run that fails leaves the rows that the table had, each once.
"""

import re
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from itertools import batched

from raybody.errors import RaybodyError
from raybody.io.storage import Folder, is_litter
from raybody.labelling.digest import Digest
from raybody.labelling.parts import THREADS, check_parts
from raybody.labelling.shards import Shard
from raybody.labelling.table import SET_ASIDE, SUBJECTS, is_part

_STAGED = "_staged/"
_SET_ASIDE_PART = re.compile(rf"{SET_ASIDE}/[0-9a-f]{{16}}")


@dataclass(frozen=True)
class Assignment:
    shard: Shard
    earlier_parts: tuple[str, ...] = ()  # which hold rows for some of its images or subjects

    def place_of(self, part: str) -> str:
        return _STAGED + part if self.earlier_parts else part


@dataclass(frozen=True)
class EarlierRows:
    """Those of one table, before the run."""

    total: int
    outdated: set[str]  # the paths or subjects of those that are to be replaced or deleted


class Plan:
    """Making one changes nothing in OUT. Without subjects to fuse, their table is left alone."""

    def __init__(self, out: Folder, shards: list[Shard]) -> None:
        self._out, self._has_subjects = out, any(shard.subjects for shard in shards)
        self._places: dict[str, str] = {}  # by shard, where its part is
        self.digest = Digest()  # of those parts
        self.damaged_parts = 0
        planned = {shard.part for shard in shards}
        images, subjects = _Inventory(), _Inventory()
        # The table's own come first, since a copy in `_staged` adds nothing.
        places = sorted(self._list_parts(), key=lambda place: place.startswith(_STAGED))
        for place, part in zip(places, check_parts(out, places), strict=True):
            name = place.removeprefix(_STAGED)
            inventory = subjects if _is_of_subjects(place) else images
            if part is None:
                self.damaged_parts += 1
            elif name not in planned:
                for key, origin in part.origins.items():
                    inventory.holders[key].append(place)
                    if origin.files:
                        inventory.labelled.add(key)
            elif name not in self._places:
                self.add(name, place, part.digest)
                inventory.current += len(part.origins)
        self.images, self.subjects = images.rows(), subjects.rows()
        self._earlier_parts = {
            shard.part: (subjects if shard.subjects else images).parts_with_rows_of(shard)
            for shard in shards
        }
        self.remaining = [
            Assignment(shard, self._earlier_parts[shard.part])
            for shard in shards
            if shard.part not in self._places
        ]

    def add(self, shard: str, place: str, digest: Digest) -> None:
        self._places[shard] = place
        self.digest.add(digest)

    def swap(self) -> None:
        """Call once every shard has its part. It goes a few at a time, as rows are doubled then."""
        wanted = {place.removeprefix(_STAGED) for place in self._places.values()}
        staged = [one for one in self._earlier_parts if self._places[one].startswith(_STAGED)]
        last_heir = {old: shard for shard in staged for old in self._earlier_parts[shard]}
        with ThreadPoolExecutor(THREADS) as pool:
            for shards in batched(staged, THREADS, strict=False):
                list(pool.map(self._publish, shards))
                replaced = {
                    old
                    for shard in shards
                    for old in self._earlier_parts[shard]
                    if last_heir[old] == shard and not old.startswith(_STAGED)
                }
                list(pool.map(self._out.delete, replaced - wanted))
            # Listed again: a killed job's workers can outlive it, and write one more part.
            list(pool.map(self._out.delete, set(self._list_parts()) - wanted))

    def _publish(self, shard: str) -> None:
        place = self._places[shard]
        self._out.write(place.removeprefix(_STAGED), self._out.read(place))

    def _list_parts(self) -> list[str]:
        places = []
        for file in self._out.files():
            name = file.name.removeprefix(_STAGED).removeprefix(f"{SUBJECTS}/")
            if is_part(name) or _SET_ASIDE_PART.fullmatch(file.name):
                if self._has_subjects or not _is_of_subjects(file.name):
                    places.append(file.name)
            elif not (file.name.startswith(("_", ".")) or is_litter(file.name)):
                raise RaybodyError(
                    f"{self._out.locate(file.name)} is not raybody's. Move it, or name another OUT."
                )
        return places


class _Inventory:
    def __init__(self) -> None:
        self.current = 0  # rows in parts that stay
        self.holders = defaultdict[str, list[str]](list)  # the other parts, by their rows' keys
        self.labelled = set[str]()  # of those keys, without the images that could not be fetched

    def rows(self) -> EarlierRows:
        return EarlierRows(self.current + len(self.holders), self.labelled)

    def parts_with_rows_of(self, shard: Shard) -> tuple[str, ...]:
        return tuple(sorted({one for key in shard.row_keys() for one in self.holders.get(key, ())}))


def _is_of_subjects(place: str) -> bool:
    return place.removeprefix(_STAGED).startswith(f"{SUBJECTS}/")
