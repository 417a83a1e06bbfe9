"""A document's bytes as text, in whichever encoding it was saved."""

lazy import chardet


def encoding_of(data: bytes) -> str:
    found = chardet.detect(data, encoding_era=chardet.EncodingEra.MODERN_WEB, max_bytes=len(data) + 1)["encoding"]
    return "utf-8" if found in (None, "ascii") else str(found)  # The data may be only the start of a file.


def decoded(data: bytes) -> str:
    return data.decode(encoding_of(data), "replace")
