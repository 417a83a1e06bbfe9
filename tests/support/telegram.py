"""A stand-in for Telegram's Bot API, with the phone at the other end of it."""

import itertools
import queue
import re
import threading
import time
from dataclasses import dataclass
from email import policy
from email.parser import BytesParser
from urllib.parse import parse_qsl

from tests.support.commands import eventually
from tests.support.loopback import Answer, LoopbackServer, json_answer

OWNER = 42  # The user whom `RealHermes.gateway` allows, and the id of their chat.


@dataclass
class Delivery:
    """What the bot sent or edited. `text` is free of Telegram's Markdown escapes."""

    method: str
    chat: int
    text: str
    file_name: str | None = None
    data: bytes | None = None


class Telegram(LoopbackServer):
    """`say` and `send_document` act as the phone; `deliveries` holds what reached it."""

    def __init__(self):
        self.deliveries = []
        self.polled = threading.Event()
        self._updates, self._files, self._numbers = queue.Queue(), {}, itertools.count(1)

    def say(self, text, user=OWNER, group=None):
        """A text that starts with a slash is a command. A group's id is negative."""
        command = {"type": "bot_command", "offset": 0, "length": len(text.split()[0])}
        self._receive(user, group, text=text, entities=[command] if text.startswith("/") else [])

    def send_document(self, name, data, caption="", media_type="application/octet-stream", user=OWNER):
        id = f"file{next(self._numbers)}"
        self._files[id] = data
        self._receive(user, caption=caption, document=self._file(id) | {"file_name": name, "mime_type": media_type})

    def delivered(self, text):
        """Wait for a delivery with this in its text or its file's name."""
        return eventually(
            lambda: next((each for each in self.deliveries if text in each.text or text == each.file_name), None)
        )

    def _receive(self, user, group=None, **content):
        person = {"id": user, "first_name": "Ada" if user == OWNER else "Eve"}
        message = self._message(user) | {"from": person | {"is_bot": False}} | content
        message["chat"] |= {"id": group, "type": "group", "title": "Team"} if group else person
        self._updates.put({"update_id": message["message_id"], "message": message})

    def _message(self, chat):
        return {"message_id": next(self._numbers), "date": int(time.time()), "chat": {"id": chat, "type": "private"}}

    def _file(self, id):
        return {"file_id": id, "file_unique_id": id, "file_size": len(self._files[id]), "file_path": f"documents/{id}"}

    def answer(self, method, path, headers, body):
        name = path.rpartition("/")[2]
        if path.startswith("/file/"):
            return Answer(self._files[name], 200, "application/octet-stream")
        return json_answer({"ok": True, "result": self._result(name, *_form(headers, body))})

    def _result(self, method, fields, upload):
        match method:
            case "getUpdates":
                self.polled.set()
                try:
                    return [self._updates.get(timeout=0.5)]
                except queue.Empty:
                    return []
            case "getMe":
                return {"id": 1, "is_bot": True, "first_name": "Bot", "username": "stand_in_bot"}
            case "getFile":
                return self._file(fields["file_id"])
            case "getWebhookInfo":
                return {"url": "", "has_custom_certificate": False, "pending_update_count": 0}
        if not re.match("send(?!ChatAction)|edit", method):
            return True
        chat, text = int(fields["chat_id"]), fields.get("text") or fields.get("caption", "")
        self.deliveries.append(Delivery(method, chat, re.sub(r"\\(\W|_)", r"\1", text), *upload))
        return self._message(chat) | ({"message_id": int(fields["message_id"])} if "message_id" in fields else {})


def _form(headers, body):
    """A request's fields, and the name and bytes of its file if it has one."""
    if "multipart" not in headers.get("Content-Type", ""):
        return dict(parse_qsl(body.decode())), ()
    form = BytesParser(policy=policy.HTTP).parsebytes(
        f"Content-Type: {headers['Content-Type']}\r\n\r\n".encode() + body
    )
    fields, upload = {}, ()
    for part in form.iter_parts():
        if name := part.get_filename():
            upload = name, part.get_payload(decode=True)
        else:
            fields[part.get_param("name", header="Content-Disposition")] = part.get_payload(decode=True).decode()
    return fields, upload
