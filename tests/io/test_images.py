import io

import numpy as np
import pytest
from PIL import ExifTags, Image

from raybody.errors import ImageError
from raybody.io import images
from raybody.io.images import has_image_signature, load_image

PIXELS = np.kron(np.arange(18).reshape(2, 3, 3) * 14, np.ones((32, 32, 1))).astype(np.uint8)


def saved(image, kind, **options):
    image.save(buffer := io.BytesIO(), kind, **options)
    return buffer.getvalue()


def is_close(data, expected=PIXELS):
    return np.abs(load_image(data).astype(int) - expected).mean() < 3


@pytest.mark.parametrize("kind", ["JPEG", "PNG", "WEBP", "HEIF", "AVIF", "TIFF", "BMP", "GIF"])
def test_each_format_is_recognised_and_read_unless_it_is_cut_short(kind):
    data = saved(Image.fromarray(PIXELS), kind)
    assert has_image_signature(data[: images.SIGNATURE_BYTES]) and is_close(data)
    with pytest.raises(ImageError):
        load_image(data[: len(data) * 3 // 4])


@pytest.mark.parametrize("kind", ["JPEG", "PNG", "WEBP", "TIFF"])
@pytest.mark.parametrize(("orientation", "turns"), [(3, 2), (6, 1), (8, 3)])
def test_photos_come_out_upright(kind, orientation, turns):
    (exif := Image.Exif())[0x0112] = orientation
    assert is_close(saved(Image.fromarray(np.rot90(PIXELS, turns)), kind, exif=exif))


def test_other_colour_modes():
    assert is_close(saved(Image.fromarray(PIXELS).convert("CMYK"), "JPEG"))
    grey = PIXELS[..., 0]
    assert is_close(saved(Image.fromarray(grey.astype(np.uint16) * 257), "PNG"), grey[..., None])
    assert is_close(saved(Image.new("RGBA", (4, 4), (9, 9, 9, 0)), "PNG"), 255)
    for deep in (grey.astype(np.float32) / 255, grey.astype(np.int32), grey.astype(np.uint16) * 16):
        assert is_close(saved(Image.fromarray(deep), "TIFF"), grey[..., None])


def test_a_mistyped_tag_does_not_spoil_a_turned_photo():
    (exif := Image.Exif()).update({0x0112: 6, 0x010E: "72"})
    as_resolution = exif.tobytes().replace(b"\x01\x0e\x00\x02", b"\x01\x1a\x00\x02")
    assert as_resolution != exif.tobytes()
    assert is_close(saved(Image.fromarray(np.rot90(PIXELS)), "JPEG", exif=as_resolution))


@pytest.mark.parametrize(("kind", "mode"), [("JPEG", "RGB"), ("PNG", "RGBA"), ("GIF", "P")])
def test_large_photos_are_reduced_and_keep_their_size(kind, mode):
    photo = images.load_photo(saved(Image.new(mode, (2403, 1601)), kind))
    assert (photo.size, photo.pixels.shape) == ((2403, 1601), (801, 1202, 3))


@pytest.mark.parametrize(
    ("image", "message"),
    [
        (b"", "empty"),
        (b"BMW notes", "not a readable|damaged"),
        ("missing.jpg", "No such file"),
        (np.zeros((4, 4, 3)), "uint8"),
        (None, "Give a path"),
    ],
)
def test_bad_input_names_its_cause(image, message):
    with pytest.raises(ImageError, match=message):
        load_image(image)


def test_too_many_pixels_are_refused():
    with pytest.raises(ImageError, match="250 megapixels"):
        load_image(b"P5 17000 17000 255\n")


def with_lens(size, recorded, **tags):
    """Its 35 mm tag means a focal length of twice the recorded diagonal."""
    tags = tags or {"FocalLengthIn35mmFilm": 87}
    if recorded:
        tags |= dict(zip(("ExifImageWidth", "ExifImageHeight"), recorded, strict=True))
    exif = Image.Exif()
    exif.get_ifd(ExifTags.IFD.Exif).update({ExifTags.Base[name]: tags[name] for name in tags})
    return saved(Image.new("L", size), "JPEG", exif=exif)


@pytest.mark.parametrize(
    ("size", "recorded", "focal_px"),
    [
        ((400, 300), (400, 300), 1000),
        ((400, 300), None, 1000),
        ((300, 400), (400, 300), 1000),  # turned
        ((200, 150), (400, 300), 500),  # scaled
        ((150, 200), (400, 300), 500),
        ((100, 300), (400, 300), 1000),  # cropped
        ((225, 300), (400, 300), 1000),
        ((300, 100), (400, 300), 1000),
        ((100, 200), (400, 300), None),  # cropped, and perhaps scaled
        ((100, 200), (100, 200), None),  # cropped by an editor that records the new size
    ],
)
def test_the_focal_length_follows_a_crop_or_is_unknown(size, recorded, focal_px):
    expected = focal_px and pytest.approx(focal_px, rel=0.01)
    assert images.load_photo(with_lens(size, recorded)).focal_px == expected


@pytest.mark.parametrize(
    ("size", "focal_px"), [((400, 300), 500), ((100, 3000), 5000), ((100, 200), None)]
)
def test_the_same_for_a_focal_length_in_millimetres(size, focal_px):
    lens = {"FocalLength": 50.0, "FocalPlaneXResolution": 2540.0}
    expected = focal_px and pytest.approx(focal_px)
    assert images.load_photo(with_lens(size, (4000, 3000), **lens)).focal_px == expected


@pytest.mark.parametrize("tags", [{ExifTags.Base.NewSubfileType: 1}, {ExifTags.Base.SubIFDs: 8}])
def test_a_raw_file_s_thumbnail_is_not_taken_for_the_photo(tags):
    with pytest.raises(ImageError, match=r"^The file is camera RAW"):
        load_image(saved(Image.new("RGB", (160, 120)), "TIFF", tiffinfo=tags))


def test_a_pil_image_is_read_as_its_file_is_and_left_as_it_was():
    (exif := Image.Exif())[0x0112] = 6
    exif.get_ifd(ExifTags.IFD.Exif)[ExifTags.Base.FocalLengthIn35mmFilm] = 50
    data = saved(Image.fromarray(PIXELS).resize((2400, 1600)), "JPEG", exif=exif)
    image = Image.open(io.BytesIO(data))
    ours, theirs = images.load_photo(image), images.load_photo(data)
    assert (ours.size, ours.focal_px) == ((1600, 2400), theirs.focal_px)
    assert is_close(ours, theirs.pixels) and image.size == (2400, 1600)
    assert is_close(Image.fromarray(PIXELS).convert("RGBA"))
    with pytest.raises(ImageError, match="no pixels"):
        load_image(Image.new("RGB", (0, 0)))
