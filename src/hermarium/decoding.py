"""A document's bytes as text, in whichever encoding it was saved."""


def decoded(data: bytes) -> str:
    import chardet  # Slow to import.

    found = chardet.detect(data, encoding_era=chardet.EncodingEra.MODERN_WEB, max_bytes=len(data) + 1)
    return data.decode(found["encoding"] or "utf-8", "replace")
