"""The files that a reply sends, by Hermes' own rule for `MEDIA:` tags."""

import re

from hermarium.harnesses.hermes.media import original_name
from hermarium.harnesses.source import Attachment

_ROOT = r"(?:~?/|[A-Za-z]:[/\\]|\\\\)"
# Hermes takes a tag in code, in a quotation or in a JSON string for an example.
_EXAMPLE = r"""```(?s:.*?)(?:```|\Z)|`[^`\n]+`|(?m:^>.*)|[:,{\[]\s{0,8}"(?:[^"\\\n]|\\.)*+\""""
_TAG = (
    rf"""[*_]{{0,3}}MEDIA:[ \t]*(?:(?P<quote>["'`])(?P<quoted>[^\n]{{1,4096}}?)(?P=quote)"""
    rf"""|(?P<path>{_ROOT}(?:(?!MEDIA:)[^\n]){{0,4096}}?\.[A-Za-z][A-Za-z0-9]{{0,7}}(?=[.!]?(?:\s|\Z)|[`"'*,;:)\]}}])"""
    rf"""|{_ROOT}[^\s`"']+))[*_]{{0,3}}"""
)
_BARE_PATH = (
    rf"(?<![^\s(])(?P<bare>{_ROOT}[^\s`]{{1,1024}}"
    r"\.(?i:png|jpe?g|gif|webp|mp4|mov|webm|mp3|ogg|wav|pdf|docx?|xlsx?|pptx?|csv|zip))\b"
)
_MENTION = re.compile(f"{_TAG}|{_EXAMPLE}|{_BARE_PATH}")
_MODIFIER = re.compile(r"\[\[(?:audio_as_voice|as_document)\]\]")


def split_deliveries(text: str, *, delivered: bool) -> tuple[str, list[Attachment]]:
    """A reply's words without its tags, and its files. `delivered` says that Hermes uploads them on this channel.

    A path that merely stands in the text is never vouched for, so it gives a file only in the media folders.
    """
    if "MEDIA:" not in text and not (delivered and ("cache" in text or "browser_screenshots" in text)):
        return text, []
    files: dict[str, Attachment] = {}

    def take(found: re.Match[str]) -> str:
        if path := found["quoted"] or found["path"]:
            files[path] = Attachment(path, original_name(path), "outbound", vouched=delivered)
            return ""
        if delivered and (path := found["bare"]):
            files.setdefault(path, Attachment(path, original_name(path), "outbound", doubtful=True))
        return found[0]

    words = _MENTION.sub(take, text)
    if words != text:
        words = re.sub(r"\n{3,}", "\n\n", _MODIFIER.sub("", words)).strip()
    return words, list(files.values())
