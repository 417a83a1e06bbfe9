"""Small real files for the demo's chats, made from nothing."""

import io
import math
import random
import struct
import wave
import zlib
from collections.abc import Iterable

_WIDTH, _HEIGHT = 680, 420


def content_of(name: str, chance: random.Random) -> bytes:
    stem, _, suffix = name.rpartition(".")
    if suffix == "png":
        return _png(_chart(chance) if "chart" in stem else _landscape(chance))
    if suffix == "pdf":
        return _pdf(stem.replace("-", " ").title(), chance)
    if suffix == "wav":
        return _chime()
    rows = (f"{number},{chance.randint(4, 80)},{chance.uniform(20, 900):.2f}\n" for number in range(1, 25))
    return ("line,quantity,total\n" + "".join(rows)).encode()


def _png(rows: Iterable[bytes]) -> bytes:
    def chunk(kind: bytes, body: bytes) -> bytes:
        return struct.pack(">I", len(body)) + kind + body + struct.pack(">I", zlib.crc32(kind + body))

    header = chunk(b"IHDR", struct.pack(">IIBBBBB", _WIDTH, _HEIGHT, 8, 2, 0, 0, 0))
    pixels = chunk(b"IDAT", zlib.compress(b"".join(b"\0" + row for row in rows), 3))
    return b"\x89PNG\r\n\x1a\n" + header + pixels + chunk(b"IEND", b"")


def _chart(chance: random.Random) -> Iterable[bytes]:
    tops = [330 - 16 * index - chance.randint(0, 90) for index in range(12)]
    for y in range(_HEIGHT):
        paper = b"\xe0\xe4\xdf" if y % 80 == 60 else b"\xfb\xfb\xf9"
        bars = (paper * 8 + (b"\x13\x91\x7b" if top <= y < 380 else paper) * 34 + paper * 8 for top in tops)
        yield paper * 40 + b"".join(bars) + paper * 40


def _landscape(chance: random.Random) -> Iterable[bytes]:
    sun = chance.randint(160, 520)
    for y in range(_HEIGHT):
        sea = y > 270
        colour = bytes((30, 190 - y // 4, 210 - y // 4) if sea else (150 + y * 3 // 8, 170 + y // 9, 215 - y // 4))
        half = chance.randint(4, 70) * (y % 7 < 2) if sea else int(math.sqrt(max(62**2 - (y - 232) ** 2, 0)))
        yield colour * (sun - half) + b"\xff\xe9\xb8" * (2 * half) + colour * (_WIDTH - sun - half)


def _pdf(title: str, chance: random.Random) -> bytes:
    lines = [f"Item {number}: EUR {chance.uniform(40, 1900):,.2f}" for number in range(1, 9)]
    body = "".join(f"0 -26 Td ({line}) Tj " for line in ["A made-up document for the Hermarium demo.", "", *lines])
    drawing = f"BT /F1 24 Tf 64 760 Td ({title}) Tj /F1 13 Tf 0 -14 Td {body}ET"
    objects = [
        "<</Type/Catalog/Pages 2 0 R>>",
        "<</Type/Pages/Kids[3 0 R]/Count 1>>",
        "<</Type/Page/Parent 2 0 R/MediaBox[0 0 595 842]/Contents 4 0 R/Resources<</Font<</F1 5 0 R>>>>>>",
        f"<</Length {len(drawing)}>>\nstream\n{drawing}\nendstream",
        "<</Type/Font/Subtype/Type1/BaseFont/Helvetica/Encoding/WinAnsiEncoding>>",
    ]
    document, table = "%PDF-1.4\n", "0000000000 65535 f \n"
    for number, content in enumerate(objects, 1):
        table += f"{len(document):010} 00000 n \n"
        document += f"{number} 0 obj\n{content}\nendobj\n"
    trailer = f"trailer\n<</Size {len(objects) + 1}/Root 1 0 R>>\nstartxref\n{len(document)}\n%%EOF\n"
    return f"{document}xref\n0 {len(objects) + 1}\n{table}{trailer}".encode("latin-1")


def _chime() -> bytes:
    recording, rate = io.BytesIO(), 8000
    with wave.open(recording, "wb") as sound:
        sound.setparams((1, 1, rate, 0, "NONE", ""))
        sound.writeframes(bytes(int(128 + 60 * math.sin(at * 0.41) * math.exp(-at / 3000)) for at in range(rate * 2)))
    return recording.getvalue()
