"""Made-up histories that tests in several folders use."""

import base64
import json

PDF = b"%PDF-1.4\nthe lease\n%%EOF\n"


def image_row(text, image):
    """Content as Hermes stores it when a copy holds the image itself."""
    url = f"data:image/png;base64,{base64.b64encode(image).decode()}"
    return "\0json:" + json.dumps([{"type": "text", "text": text}, {"type": "image_url", "image_url": {"url": url}}])


def chatter(hermes, session, count, topic="point"):
    """Returns the texts."""
    turns = [(f"What about {topic} {number}?", f"On {topic} {number}: fine.") for number in range(count)]
    for said, reply in turns:
        hermes.turn(session, said, reply)
    return [text for turn in turns for text in turn]


def a_bit_of_everything(hermes):
    """Files, tools, a compaction, a branch, an undo, a cron run and awkward text. Returns the chat's session."""
    chat = hermes.session("telegram", chat=("1001", "Ana"), title="Warehouse lease", system_prompt="Be brief. " * 50)
    hermes.update(chat, input_tokens=900, output_tokens=80, api_call_count=9, estimated_cost_usd=0.25)
    hermes.turn(chat, hermes.document("contrato armazém.pdf", PDF) + "A caução é de três meses?", "Sim.")
    hermes.turn(
        chat, "去桂林修改docker配置", "好的", [("terminal", {"command": "docker ps"}, '{"output": "up\\nbeetles"}')]
    )
    hermes.turn(chat, "NUL\0inside", "Lone surrogate", [("echo", {"text": "\ud83d"}, "long line\n" * 5000)])
    chatter(hermes, chat, 4)
    hermes.compress(chat, "They spoke of the lease.", head=2)
    hermes.turn(chat, "Sent by mistake", "No matter.")
    hermes.undo(chat)
    hermes.turn(hermes.branch(chat), "On the branch", "Branched.")
    hermes.now += 86_400
    hermes.turn(hermes.session("cron"), "Report the disk state.", "Disk is fine.")
    hermes.cache("images", "img_0123456789ab.png", b"no message names this")
    return chat
