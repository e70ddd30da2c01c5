"""write_samples.py PHOTOGRAPH FOLDER saves it in the ways that programs and cameras do.

Beside each file in FOLDER/good lies FILE.rgb with the pixels that Pillow reads from it.
"""

import pathlib
import struct
import sys
import zlib

import numpy
from PIL import Image, ImageOps

ORIENTATION = 0x112
# Where each pass of an interlaced PNG starts, and its steps.
PASSES = [(0, 0, 8, 8), (4, 0, 8, 8), (0, 4, 4, 8), (2, 0, 4, 4), (0, 2, 2, 4), (1, 0, 2, 2), (0, 1, 1, 2)]


def write_png(path, size, rows, depth=8, interlaced=False):
    """For what Pillow does not write."""

    def chunk(name, data):
        return struct.pack(">I", len(data)) + name + data + struct.pack(">I", zlib.crc32(name + data))

    header = chunk(b"IHDR", struct.pack(">IIBBBBB", *size, depth, 2, 0, 0, interlaced))
    data = chunk(b"IDAT", zlib.compress(b"".join(b"\0" + row.tobytes() for row in rows)))
    path.write_bytes(b"\x89PNG\r\n\x1a\n" + header + data + chunk(b"IEND", b""))


def write_good(photograph, folder):
    pixels = numpy.asarray(photograph)
    for mode in ["1", "L", "LA", "P", "RGB", "RGBA"]:
        photograph.convert(mode).save(folder / f"{mode}.png")
    write_png(folder / "deep.png", photograph.size, (pixels.astype(int) * 257).astype(">u2"), depth=16)
    rows = [row for x, y, across, down in PASSES for row in pixels[y::down, x::across]]
    write_png(folder / "interlaced.png", photograph.size, rows, interlaced=True)
    photograph.save(folder / "misnamed.png", "JPEG")
    photograph.save(folder / "progressive.jpg", progressive=True)
    photograph.convert("L").save(folder / "grey.jpg")
    (folder / "trailer.jpg").write_bytes((folder / "grey.jpg").read_bytes() + b"a phone's video")
    for orientation in range(1, 9):
        order = "<" if orientation % 2 else ">"
        entries = struct.pack(order + "HIH" + "HHIHH" * 2 + "I", 42, 8, 2, 0x100, 3, 1, 9, 0, ORIENTATION, 3, 1, orientation, 0, 0)
        exif = b"Exif\0\0" + (b"II" if order == "<" else b"MM") + entries
        photograph.save(folder / f"turned-{orientation}.jpg", exif=exif)
    for path in list(folder.iterdir()):
        upright = ImageOps.exif_transpose(Image.open(path)).convert("RGB")
        pathlib.Path(f"{path}.rgb").write_bytes(upright.tobytes())


def write_bad(photograph, folder):
    pixels = numpy.asarray(photograph)
    write_png(folder / "few-rows.png", photograph.size, pixels[:-1])
    write_png(folder / "many-rows.png", photograph.size, [*pixels, *pixels])
    write_png(folder / "wide.png", (2_000_000, 1), pixels)
    write_png(folder / "huge.png", (60_000, 60_000), pixels)
    photograph.convert("CMYK").save(folder / "cmyk.jpg")
    photograph.save(folder / "other.png", "BMP")
    photograph.save(folder / "huge.jpg")
    width, height = photograph.size
    file = (folder / "huge.jpg").read_bytes()
    for name, size in [("huge.jpg", (60_000, 60_000)), ("few-rows.jpg", (2 * height, width))]:
        (folder / name).write_bytes(file.replace(struct.pack(">HH", height, width), struct.pack(">HH", *size), 1))


def main():
    photograph = Image.open(sys.argv[1]).convert("RGB").crop((120, 90, 165, 109))
    photograph.info.clear()
    for name, write in [("good", write_good), ("bad", write_bad)]:
        folder = pathlib.Path(sys.argv[2]) / name
        folder.mkdir()
        write(photograph, folder)


main()
