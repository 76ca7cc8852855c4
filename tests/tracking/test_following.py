import numpy as np
import pytest
from staged_videos import RATE, Stage, acting, room

from raybody.errors import OptionError
from raybody.geometry.rotations import matrix_from_axis_angle
from raybody.io.images import Photo
from raybody.labelling.table import schema_of
from raybody.records.track import VideoRow
from raybody.shape.known import Known
from raybody.tracking.scene import Scene

BLUE = (30, 30, 200)


def spans(found):
    return sorted(track.frames[[0, -1]].tolist() for track in found.tracks)


@pytest.fixture(scope="module")
def crossing():
    """The nearer one hides the other for a third of a second."""
    near = acting(60, ((-1.2, 0.6), (1.2, 0.6)), (90, 90), stride=0.4)
    far = acting(60, ((1, 0), (-1, 0)), (-90, -90), stride=0.4, colour=BLUE, absent=range(25, 35))
    return Stage(far, near)


def test_people_who_cross_keep_their_ids_and_share_a_floor(crossing):
    tracks = crossing.track().tracks
    assert [track.id for track in tracks] == [0, 1]
    for track, actor in zip(tracks, reversed(crossing.actors), strict=True):
        assert abs(track.keypoints_3d - actor.keypoints).mean(axis=(1, 2)).max() < 0.2
    assert np.array_equal(*(track.floor_from_camera[:3, :3] for track in tracks))


def test_options_choose_a_range_a_person_a_height_and_a_lens(crossing, body):
    found = crossing.track(start_s=1.2, end_s=1.9, person=1, known=Known(150), focal_length=400)
    (track,) = found.tracks
    assert (track.id, track.focal_length) == (1, 400)
    assert track.frames.tolist() == list(range(36, 57))
    assert np.allclose(track.times_s, track.frames / RATE, atol=1e-5)
    assert track.shape.measurements["height_cm"].value == pytest.approx(150, abs=0.1)
    posed = body.posed_keypoints(track.shape.betas, matrix_from_axis_angle(track.axis_angles))
    assert np.allclose(posed + track.transl[:, None], track.keypoints_3d, atol=1e-5)

    row = VideoRow(path="a.mp4", model_id="v", tracks=found.tracks, **found.fields())
    assert VideoRow.model_validate_json(row.model_dump_json()) == row
    assert schema_of(VideoRow).names == list(row.model_dump())


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"person": 2, "end_s": 0.2}, "Pick from 0 to 1"),
        ({"person": -1}, "Ids start at 0"),
        ({"focal_length": float("nan")}, "in pixels"),
        ({"start_s": 1, "end_s": 1}, "end after the start"),
    ],
)
def test_wrong_options_are_explained(crossing, options, message):
    with pytest.raises(OptionError, match=message):
        crossing.track(**options)


def test_a_cut_starts_a_new_track_and_a_change_of_light_does_not():
    def backdrop(frame):
        return (room(seed=frame // 30) * (0.6 if 10 <= frame < 20 else 1)).astype(np.uint8)

    found = Stage(acting(60), backdrop=backdrop).track()
    assert spans(found) == [[0, 29], [30, 59]] and not found.caveats


@pytest.mark.parametrize("before", [room(), np.full_like(room(), 230)], ids=["room", "plain wall"])
def test_a_jolt_and_someone_who_steps_before_the_lens_are_no_cut(before):
    after = before[:, 14:].copy()
    before, after[:, :100] = before.copy(), 20
    before[40:140, 150:190] = 90
    scene, photos = Scene(), [Photo(one[:, :320], (320, 180)) for one in (before, before, after)]
    assert [scene.is_cut_to(photo) for photo in photos] == [True, False, False]


def test_someone_else_in_the_same_place_is_a_new_track():
    first, second = acting(60, absent=range(25, 60)), acting(60, colour=BLUE, absent=range(35))
    (_, first_end), (second_start, _) = spans(Stage(first, second).track())
    assert first_end == 24 and second_start >= 35


def test_a_body_that_suddenly_shrinks_is_not_believed():
    actor = acting(40, shrunk=range(15, 25))
    (track,) = Stage(actor).track().tracks
    assert abs(track.keypoints_3d - actor.keypoints).max() < 0.3


def test_the_finder_rests_until_somebody_comes():
    stage = Stage(acting(90), acting(90, ((1.5, 0), (1.5, 0)), colour=BLUE, absent=range(50)))
    assert spans(stage.track()) == [[0, 89], [50, 89]] and stage.searches == 2


@pytest.mark.parametrize("frames", [1, 2, 3])
def test_the_shortest_videos_give_a_track(frames):
    (track,) = Stage(acting(frames)).track().tracks
    assert len(track.frames) == frames and np.isfinite(track.keypoints_3d).all()


def test_an_empty_room_gives_no_track():
    found = Stage(acting(10, absent=range(10))).track(person=0)
    assert found.fields()["status"] == "no_person" and not found.caveats
