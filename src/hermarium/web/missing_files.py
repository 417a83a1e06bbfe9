"""Why a file has no bytes, in the reader's language. The vault stores each reason as a few English words."""

from typing import NamedTuple

from hermarium.web.language import translate


class Reason(NamedTuple):
    label: str
    advice: str


def why_missing(stored: str | None) -> Reason:
    not_copied = translate("not copied")
    allow = translate("To keep files from this folder, add it to files.allow_dirs in the settings.")
    named = translate("The message only names this file, which is not enough to read it from your disk.")
    private = translate("The file is hidden, or outside the folders that Hermarium may read.")
    by_start = {
        "expired": (
            translate("expired"),
            translate("Hermes deleted this file before Hermarium could copy it. Capture keeps files as they arrive."),
        ),
        "not found": (translate("not found"), translate("There was no file at this path when Hermarium looked.")),
        "changed since": (
            translate("overwritten"),
            translate(
                "The file was changed before Hermarium could copy this version. Capture keeps files as they are sent."
            ),
        ),
        "not taken: only named": (
            not_copied,
            f"{named} {allow}",
        ),
        "not taken: a private": (
            not_copied,
            f"{private} {allow}",
        ),
        "not taken: a store": (
            not_copied,
            translate("The file is among the private data of Hermes or Hermarium, which is never copied."),
        ),
        "not taken: a link": (
            not_copied,
            translate("This is a link to a file outside Hermes' cache, and links are not followed."),
        ),
        "not a regular file": (not_copied, translate("This path is a folder or a device, not a file.")),
        "not kept by the harness": (
            translate("not kept"),
            translate("The agent stored this file's name, but not its content."),
        ),
        "not sent": (translate("not sent"), translate("The machine that has this bot did not send the file.")),
        "lost from the spool": (
            translate("lost"),
            translate(
                "Capture's copy was removed before Hermarium read it. Keep Hermarium running, or sync more often."
            ),
        ),
    }
    found = next((reason for start, reason in by_start.items() if (stored or "").startswith(start)), None)
    cause = (stored or "").rpartition(": ")[2]
    return Reason(*found or (not_copied, translate("The file could not be copied: %(cause)s.") % {"cause": cause}))
