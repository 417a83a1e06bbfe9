"""A scripted model that speaks Chat Completions, Anthropic Messages and Responses.

    with ModelServer() as model:
        model.script("weather", Tool("terminal", command="echo sunny"), Fail(500), "It is sunny.")

A script is chosen by a text in the newest user message. Each request uses up one step, and the last step repeats.
"""

import itertools
import json
import threading
from dataclasses import dataclass, field, replace

from rapidfuzz.distance import Prefix

from tests.support.loopback import Answer, LoopbackServer, json_answer

MODEL = "scripted-1"
API_MODES = {
    "/chat/completions": "chat_completions",
    "/messages": "anthropic_messages",
    "/responses": "codex_responses",
}


class Tool:
    """A step that calls one tool."""

    def __init__(self, name, /, **arguments):
        self.name, self.arguments = name, arguments


@dataclass
class Reply:
    """A step in full; a plain string or a `Tool` is short for one. `input` excludes the cached tokens."""

    text: str = ""
    tools: list[Tool] = field(default_factory=list)
    reasoning: str | None = None
    delay: float = 0
    input: int = 200
    cached: int = 800
    output: int = 20
    cut_short: bool = False  # Stop as if the output limit had been reached.


@dataclass
class Fail:
    """A step that answers with an error, or hangs up if `status` is None."""

    status: int | None = 500
    message: str = "scripted failure"


class Hold:
    """A step that waits for `release()` and then acts as `step`. `reached` is set once a request is waiting."""

    def __init__(self, step="Released."):
        self.step, self.reached, self.released = step, threading.Event(), threading.Event()

    def release(self):
        self.released.set()


@dataclass
class Request:
    mode: str
    body: dict
    headers: dict

    @property
    def messages(self):
        return self.body.get("messages") or self.body.get("input") or []

    @property
    def auxiliary(self):
        """Hermes offers no tools when it asks for a title or a summary."""
        return not self.body.get("tools")

    @property
    def prompt(self):
        """The newest user message, as JSON."""
        said = (json.dumps(each, ensure_ascii=False) for each in reversed(self.messages) if each.get("role") == "user")
        return next((text for text in said if '"tool_result"' not in text), "")


class PrefixCache:
    """As a provider's: a request is cached as far as its text is that of an earlier one."""

    def __init__(self):
        self._prompts = [""]

    def counted(self, reply, request):
        prompt = json.dumps([request.body.get("tools"), *request.messages], sort_keys=True).removesuffix("]")
        cached = max(Prefix.similarity(prompt, earlier) for earlier in self._prompts) // 4
        self._prompts.append(prompt)
        return replace(reply, cached=cached, input=len(prompt) // 4 - cached)


class ModelServer(LoopbackServer):
    """`requests` holds all that it received. A step may also be a function of the `Request` that gives a step."""

    def __init__(self, default="Hello from the script.", auxiliary="Scripted auxiliary text"):
        self.default, self.auxiliary = default, auxiliary
        self.requests, self.cache = [], None
        self._scripts, self._holds = {}, []
        self._lock, self._closing, self._numbers = threading.Lock(), threading.Event(), itertools.count(1)

    @property
    def base_url(self):
        return f"{self.url}/v1"

    @property
    def main_requests(self):
        return [request for request in self.requests if not request.auxiliary]

    def script(self, trigger, *steps):
        """Requests without tools follow no script: they get `auxiliary`."""
        self._scripts[trigger] = list(steps)

    def __exit__(self, *error):
        self._closing.set()
        for hold in self._holds:
            hold.release()
        super().__exit__(*error)

    def answer(self, method, path, headers, body):
        if path.endswith("/v1/models"):
            return json_answer({"object": "list", "data": [{"id": MODEL, "context_length": 1_000_000}]})
        mode = next((mode for ending, mode in API_MODES.items() if path.endswith(ending)), None)
        if method != "POST" or mode is None:
            return json_answer({}, 404)
        request = Request(mode, json.loads(body), dict(headers))
        step = self._play(self._next_step(request), request)
        if isinstance(step, Fail):
            return step.status and json_answer({"error": {"message": step.message}}, step.status)
        step = self.cache.counted(step, request) if self.cache else step
        self._closing.wait(step.delay)
        calls = [(f"call_{next(self._numbers)}", tool) for tool in step.tools]
        whole, events = _SHAPES[mode](step, calls)
        return _stream(events) if request.body.get("stream") else json_answer(whole)

    def _next_step(self, request):
        with self._lock:
            self.requests.append(request)
            if request.auxiliary:
                return self.auxiliary
            prompt = request.prompt
            trigger = max(self._scripts, key=prompt.rfind, default=None)
            if trigger is None or trigger not in prompt:
                return self.default
            steps = self._scripts[trigger]
            return steps.pop(0) if len(steps) > 1 else steps[0]

    def _play(self, step, request):
        match step:
            case str():
                return Reply(step)
            case Tool():
                return Reply(tools=[step])
            case Reply() | Fail():
                return step
            case Hold():
                self._holds.append(step)
                step.reached.set()
                step.released.wait()
                return self._play(step.step, request)
        return self._play(step(request), request)


def _stream(events):
    if "type" in events[0]:
        text = "".join(f"event: {event['type']}\ndata: {json.dumps(event)}\n\n" for event in events)
    else:
        text = "".join(f"data: {json.dumps(event)}\n\n" for event in events) + "data: [DONE]\n\n"
    return Answer(text.encode(), 200, "text/event-stream")


def _chat_completion(reply, calls):
    message = {"role": "assistant", "content": reply.text or None}
    if reply.reasoning:
        message["reasoning_content"] = reply.reasoning
    if calls:
        message["tool_calls"] = [
            {"index": index, "id": id, "type": "function", "function": _function(tool)}
            for index, (id, tool) in enumerate(calls)
        ]
    finish = "length" if reply.cut_short else "tool_calls" if calls else "stop"
    usage = {
        "prompt_tokens": reply.input + reply.cached,
        "completion_tokens": reply.output,
        "total_tokens": reply.input + reply.cached + reply.output,
        "prompt_tokens_details": {"cached_tokens": reply.cached},
    }
    head = {"id": "completion", "created": 1, "model": MODEL}
    chunk = head | {"object": "chat.completion.chunk"}
    choice = {"index": 0, "message": message, "finish_reason": finish}
    return head | {"object": "chat.completion", "choices": [choice], "usage": usage}, [
        chunk | {"choices": [{"index": 0, "delta": message}]},
        chunk | {"choices": [{"index": 0, "delta": {}, "finish_reason": finish}]},
        chunk | {"choices": [], "usage": usage},
    ]


def _anthropic_message(reply, calls):
    blocks = [{"type": "thinking", "thinking": reply.reasoning, "signature": "signed"}] if reply.reasoning else []
    blocks += [{"type": "text", "text": reply.text}] if reply.text else []
    blocks += [{"type": "tool_use", "id": id, "name": tool.name, "input": tool.arguments} for id, tool in calls]
    stop = {"stop_reason": "max_tokens" if reply.cut_short else "tool_use" if calls else "end_turn"}
    usage = {"input_tokens": reply.input, "cache_read_input_tokens": reply.cached, "output_tokens": reply.output}
    message = {"id": "message", "type": "message", "role": "assistant", "model": MODEL, "content": [], "usage": usage}
    events = [{"type": "message_start", "message": message}]
    for index, block in enumerate(blocks):
        emptied, delta = _anthropic_delta(block)
        events += [
            {"type": "content_block_start", "index": index, "content_block": block | emptied},
            {"type": "content_block_delta", "index": index, "delta": delta},
            {"type": "content_block_stop", "index": index},
        ]
    events += [{"type": "message_delta", "delta": stop, "usage": usage}, {"type": "message_stop"}]
    return message | stop | {"content": blocks}, events


def _anthropic_delta(block):
    if (kind := block["type"]) == "tool_use":
        return {"input": {}}, {"type": "input_json_delta", "partial_json": json.dumps(block["input"])}
    return {kind: ""}, {"type": f"{kind}_delta", kind: block[kind]}


def _response(reply, calls):
    items = []
    if reply.reasoning:
        items.append({"type": "reasoning", "id": "rs", "summary": [{"type": "summary_text", "text": reply.reasoning}]})
    if reply.text:
        content = [{"type": "output_text", "text": reply.text, "annotations": []}]
        items.append({"type": "message", "id": "msg", "role": "assistant", "status": "completed", "content": content})
    for id, tool in calls:
        items.append(
            {"type": "function_call", "id": f"fc_{id}", "call_id": id, "status": "completed"} | _function(tool)
        )
    usage = {
        "input_tokens": reply.input + reply.cached,
        "input_tokens_details": {"cached_tokens": reply.cached},
        "output_tokens": reply.output,
        "total_tokens": reply.input + reply.cached + reply.output,
    }
    status = "incomplete" if reply.cut_short else "completed"
    whole = {"id": "response", "object": "response", "status": status, "model": MODEL, "output": items, "usage": usage}
    events = [{"type": "response.output_item.done", "output_index": n, "item": item} for n, item in enumerate(items)]
    return whole, [*events, {"type": f"response.{status}", "response": whole}]


def _function(tool):
    return {"name": tool.name, "arguments": json.dumps(tool.arguments)}


_SHAPES = {"chat_completions": _chat_completion, "anthropic_messages": _anthropic_message, "codex_responses": _response}
