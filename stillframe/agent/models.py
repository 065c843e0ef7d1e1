"""Asks an OpenAI-style or an Anthropic-style server for JSON. A tool call comes back as text."""

import json
from dataclasses import dataclass
from urllib.parse import unquote, urldefrag, urlsplit

from stillframe.agent.errors import AgentError
from stillframe.agent.net import Json, fetch_json

_PATIENCE = 600  # A phone may take minutes.
_SAMPLING = {"temperature": 0, "max_tokens": 1024}  # Room for a model that reasons first.


@dataclass(frozen=True)
class Model:
    url: str
    """URL, or URL#NAME."""
    is_anthropic: bool = False
    key: str = ""

    def ask(self, system: str, user: str, schema: Json) -> str:
        url, name = urldefrag(self.url)
        body: Json = ({"model": unquote(name)} if name else {}) | _SAMPLING
        ask = self._anthropic if self.is_anthropic else self._openai
        return ask(url, body, system, user, schema)

    def _openai(self, url: str, body: Json, system: str, user: str, schema: Json) -> str:
        body["messages"] = [
            {"role": "system", "content": system},
            {"role": "user", "content": user},
        ]
        body["response_format"] = {
            "type": "json_schema",
            "json_schema": {"name": "action", "strict": True, "schema": schema},
        }
        secrets = {"Authorization": f"Bearer {self.key}"} if self.key else {}
        match fetch_json("--model", url, "/chat/completions", _PATIENCE, body, secrets):
            case {"choices": [{"message": {"tool_calls": [_, *_] as calls}}, *_]}:
                return json.dumps([call.get("function") for call in calls])
            case {"choices": [{"message": {"content": answer}}, *_]}:
                return str(answer or "")
        raise AgentError("The model's response is not OpenAI chat. Check --model and --dialect.")

    def _anthropic(self, url: str, body: Json, system: str, user: str, schema: Json) -> str:
        body |= {"system": system, "messages": [{"role": "user", "content": user}]}
        body["tools"] = [{"name": "act", "description": "Act on the page.", "input_schema": schema}]
        body["tool_choice"] = {"type": "tool", "name": "act"}
        headers = {"anthropic-version": "2023-06-01"}
        headers |= {"x-api-key": self.key} if self.key else {}
        path = "/messages" if urlsplit(url).path.rstrip("/").endswith("/v1") else "/v1/messages"
        match fetch_json("--model", url, path, _PATIENCE, body, headers):
            case {"content": list(blocks)}:
                calls = [block for block in blocks if block.get("type") == "tool_use"]
                return json.dumps(calls) if calls else "".join(b.get("text", "") for b in blocks)
        raise AgentError("The model's response is not Anthropic's. Check --model and --dialect.")
