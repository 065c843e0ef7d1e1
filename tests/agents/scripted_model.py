"""A scripted model that speaks five APIs. What it says comes from a plan: see plans.py."""

import json
from dataclasses import dataclass

from tests.agents.server import CountingServer, Handler


@dataclass(frozen=True)
class ToolCall:
    name: str
    arguments: dict


class ScriptedModel(CountingServer):
    """Follows `plan(site_url)`, and starts it again when it has ended."""

    def __init__(self, plan, site_url, port=0):
        super().__init__(_Api, port)
        self._answers = _repeat(plan, site_url)
        next(self._answers)

    def answer(self, prompt):
        return self._answers.send(prompt)


def _repeat(plan, site_url):
    prompt = yield
    while True:
        last_answer = yield from plan(prompt, site_url)
        prompt = yield last_answer


def _text_in(value):
    if isinstance(value, dict):
        value = list(value.values())
    if isinstance(value, list):
        return "\n".join(map(_text_in, value))
    return str(value)


def _chat_completion(answer, number):
    if isinstance(answer, ToolCall):
        function = {"name": answer.name, "arguments": json.dumps(answer.arguments)}
        call = {"id": f"call_{number}", "type": "function", "function": function}
        message, reason = {"content": None, "tool_calls": [call]}, "tool_calls"
    else:
        message, reason = {"content": answer}, "stop"
    return {
        "id": f"chatcmpl-{number}",
        "object": "chat.completion",
        "created": 1_800_000_000,
        "model": "scripted",
        "choices": [
            {"index": 0, "message": {"role": "assistant", **message}, "finish_reason": reason}
        ],
        "usage": {"prompt_tokens": 7, "completion_tokens": 3, "total_tokens": 10},
    }


def _response(answer, number):
    if isinstance(answer, ToolCall):
        item = {"type": "function_call", "call_id": f"call_{number}", "name": answer.name}
        item["arguments"] = json.dumps(answer.arguments)
    else:
        text = {"type": "output_text", "text": answer, "annotations": []}
        item = {"type": "message", "role": "assistant", "content": [text]}
    return {
        "id": f"resp_{number}",
        "object": "response",
        "created_at": 1_800_000_000,
        "model": "scripted",
        "status": "completed",
        "output": [{"id": f"item_{number}", "status": "completed", **item}],
        "usage": {"input_tokens": 7, "output_tokens": 3, "total_tokens": 10},
    }


def _anthropic_message(text, number):
    return {
        "id": f"msg_{number}",
        "type": "message",
        "role": "assistant",
        "model": "scripted",
        "content": [{"type": "text", "text": text}],
        "stop_reason": "end_turn",
        "usage": {"input_tokens": 7, "output_tokens": 3},
    }


def _ollama_chat(answer, _):
    if isinstance(answer, ToolCall):
        function = {"name": answer.name, "arguments": answer.arguments}
        message = {"content": "", "tool_calls": [{"function": function}]}
    else:
        message = {"content": answer}
    return {
        "model": "scripted",
        "message": {"role": "assistant", **message},
        "done": True,
        "done_reason": "stop",
        "prompt_eval_count": 7,
        "eval_count": 3,
    }


def _gemini_content(answer, _):
    if isinstance(answer, ToolCall):
        part = {"functionCall": {"name": answer.name, "args": answer.arguments}}
    else:
        part = {"text": answer}
    return {
        "candidates": [{"content": {"role": "model", "parts": [part]}, "finishReason": "STOP"}],
        "usageMetadata": {"promptTokenCount": 7, "candidatesTokenCount": 3, "totalTokenCount": 10},
        "modelVersion": "scripted",
    }


# For each path: the request's field with the conversation, and what writes the reply.
APIS = {
    "/v1/chat/completions": ("messages", _chat_completion),
    "/v1/responses": ("input", _response),
    "/v1/messages": ("messages", _anthropic_message),
    "/api/chat": ("messages", _ollama_chat),
    "/v1/models/scripted:generateContent": ("contents", _gemini_content),
    "/v1beta/models/scripted:generateContent": ("contents", _gemini_content),
}


class _Api(Handler):
    def do_GET(self):
        self.send(404)

    def do_POST(self):
        if self.path not in APIS:
            self.send(404)
            return
        field, write_reply = APIS[self.path]
        try:
            answer = self.server.answer(_text_in(json.loads(self.body)[field][-1]))
        except (LookupError, StopIteration):
            # Clients retry after a dropped connection or a 500, but not after a 400.
            self.send(400, b"The prompt does not fit the scripted model's plan.")
            raise
        reply = write_reply(answer, len(self.server.requests))
        self.send(200, json.dumps(reply).encode(), {"Content-Type": "application/json"})
