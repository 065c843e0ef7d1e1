"""The client for an OpenAI-style or an Anthropic-style model server."""

import json
from dataclasses import dataclass
from typing import Any
from urllib.parse import unquote, urldefrag, urlsplit

from stillframe.agent.errors import AgentError
from stillframe.agent.network import Json, fetch_json

_TIMEOUT_SECONDS = 600  # A phone may take minutes.
_SAMPLING = {"temperature": 0, "max_tokens": 1024}  # Room for a model that reasons first.


@dataclass(frozen=True)
class ModelClient:
    url: str
    """URL, or URL#NAME."""
    is_anthropic: bool = False
    api_key: str = ""

    def complete(self, system: str, user: str, schema: Json) -> str:
        """Ask for JSON that fits the schema. A tool call is returned as text too."""
        if self.is_anthropic:
            return self._complete_anthropic(system, user, schema)
        return self._complete_openai(system, user, schema)

    def _complete_openai(self, system: str, user: str, schema: Json) -> str:
        fields = {
            "messages": [{"role": "system", "content": system}, {"role": "user", "content": user}],
            "response_format": {
                "type": "json_schema",
                "json_schema": {"name": "action", "strict": True, "schema": schema},
            },
        }
        headers = {"Authorization": f"Bearer {self.api_key}"} if self.api_key else {}
        match self._post("/chat/completions", fields, headers):
            case {"choices": [{"message": {"tool_calls": [_, *_] as calls}}, *_]}:
                return json.dumps([call.get("function") for call in calls])
            case {"choices": [{"message": {"content": content}}, *_]}:
                return str(content or "")
        raise AgentError("The model's response is not OpenAI chat. Check --model and --dialect.")

    def _complete_anthropic(self, system: str, user: str, schema: Json) -> str:
        fields = {
            "system": system,
            "messages": [{"role": "user", "content": user}],
            "tools": [{"name": "act", "description": "Act on the page.", "input_schema": schema}],
            "tool_choice": {"type": "tool", "name": "act"},
        }
        headers = {"Anthropic-Version": "2023-06-01"}
        if self.api_key:
            headers["X-Api-Key"] = self.api_key
        has_version = urlsplit(self.url).path.rstrip("/").endswith("/v1")
        match self._post("/messages" if has_version else "/v1/messages", fields, headers):
            case {"content": list(blocks)}:
                if calls := [block for block in blocks if block.get("type") == "tool_use"]:
                    return json.dumps(calls)
                return "".join(block.get("text", "") for block in blocks)
        raise AgentError("The model's response is not Anthropic's. Check --model and --dialect.")

    def _post(self, path: str, fields: Json, headers: dict[str, str]) -> Any:
        base_url, name = urldefrag(self.url)
        model = {"model": unquote(name)} if name else {}
        body = {**model, **_SAMPLING, **fields}
        return fetch_json(
            base_url, path, option="--model", timeout=_TIMEOUT_SECONDS, body=body, headers=headers
        )
