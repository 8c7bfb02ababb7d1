"""The "alone" arm: asks the model directly, in one call, as the baseline that a team must match."""

import json
import os
import urllib.error
import urllib.parse
import urllib.request
from http.client import HTTPException
from typing import Any

from attempt import MAX_SECONDS, NoReply, Reply, Settings
from goal import Goal

MAX_OUTPUT_TOKENS = 1024
OLLAMA_PORT = 11434


def ask(goal: Goal, settings: Settings) -> Reply:
    provider, _, name = settings.model.partition("/")
    parts = [f"{path}:\n{text}" for path, text in goal.files.items()]
    request = {"model": name, "messages": [{"role": "user", "content": "\n\n".join([*parts, goal.text])}]}
    try:
        answer, tokens = PROVIDERS[provider](request, settings)
    except urllib.error.HTTPError as error:
        raise NoReply(f"{error}: {error.read().decode(errors='replace').strip()}") from error
    except (OSError, HTTPException) as error:
        raise NoReply(f"the call to {provider} failed: {error}") from error
    except (ValueError, LookupError, TypeError, AttributeError) as error:
        raise NoReply(f"can't read the reply from {provider}: {error!r}") from error
    return Reply(answer=answer, status="done", calls=1, tokens=tokens)


def ask_ollama(request: dict[str, Any], settings: Settings) -> tuple[str, int]:
    options = {"num_ctx": settings.context_tokens, "num_predict": MAX_OUTPUT_TOKENS, **sampling(settings)}
    reply = post(f"{ollama_url()}/api/chat", {}, {**request, "stream": False, "options": options})
    return reply["message"]["content"], reply.get("prompt_eval_count", 0) + reply.get("eval_count", 0)


def ask_openai(request: dict[str, Any], settings: Settings) -> tuple[str, int]:
    base = os.environ.get("OPENAI_BASE_URL") or "https://api.openai.com/v1"
    key = os.environ.get("OPENAI_API_KEY")
    headers = {"Authorization": f"Bearer {key}"} if key else {}
    # OpenAI's newer models refuse "max_tokens", and some compatible servers know no other name.
    limit = "max_completion_tokens" if "api.openai.com" in base else "max_tokens"
    body = {**request, limit: MAX_OUTPUT_TOKENS, **sampling(settings)}
    reply = post(f"{base.rstrip('/')}/chat/completions", headers, body)
    usage = reply.get("usage") or {}
    return reply["choices"][0]["message"]["content"] or "", usage.get("total_tokens", 0)


def ask_anthropic(request: dict[str, Any], settings: Settings) -> tuple[str, int]:
    base = os.environ.get("ANTHROPIC_BASE_URL") or "https://api.anthropic.com"
    headers = {"x-api-key": os.environ.get("ANTHROPIC_API_KEY", ""), "anthropic-version": "2023-06-01"}
    body = {**request, "max_tokens": MAX_OUTPUT_TOKENS, **sampling(settings)}
    reply = post(f"{base.rstrip('/').removesuffix('/v1')}/v1/messages", headers, body)
    answer = "".join(block["text"] for block in reply["content"] if block["type"] == "text")
    usage = reply.get("usage") or {}
    return answer, usage.get("input_tokens", 0) + usage.get("output_tokens", 0)


PROVIDERS = {"ollama": ask_ollama, "openai": ask_openai, "anthropic": ask_anthropic}


def sampling(settings: Settings) -> dict[str, float]:
    return {} if settings.temperature is None else {"temperature": settings.temperature}


def ollama_url() -> str:
    """Reads OLLAMA_HOST, which may lack a scheme. A bare host may lack a port too."""
    host = (os.environ.get("OLLAMA_HOST") or "127.0.0.1").rstrip("/")
    if "://" in host:
        return host
    url = urllib.parse.urlsplit(f"http://{host}")
    if url.port is None:
        url = url._replace(netloc=f"{url.netloc}:{OLLAMA_PORT}")
    return url.geturl()


def post(url: str, headers: dict[str, str], body: dict[str, Any]) -> Any:
    request = urllib.request.Request(
        url, json.dumps(body).encode(), {"Content-Type": "application/json", **headers}
    )
    # The team arm is not given the proxy variables, so this arm ignores them too.
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    with opener.open(request, timeout=MAX_SECONDS) as response:
        return json.load(response)
