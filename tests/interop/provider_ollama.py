"""Ollama's own API: /api/tags, /api/show and /api/chat."""

import base64

import o200k
from provider import OUTPUT_TOKENS, Provider, Refused, compact, deltas, require

# Ollama reads a tool's schema into a fixed structure, so the model never sees any other keyword.
ROOT_KEYWORDS = {"type", "$defs", "items", "required", "properties"}
PROPERTY_KEYWORDS = {"anyOf", "type", "items", "description", "enum", "properties", "required"}
USUAL_CONTEXT = 4096
LONGEST_CONTEXT = 131_072


class Ollama(Provider):
    MODEL = "ollama/gemma4:27b"
    STREAM_TYPE = "application/x-ndjson"

    def __init__(self, sandbox):
        super().__init__(sandbox)
        self.has_vision = True
        # What /api/tags lists, newest first. Only the last one chats on this computer.
        self.models = {
            "bge-m3:latest": {"capabilities": ["embedding"]},
            "big:latest": {"capabilities": ["completion"], "remote_host": "https://cloud.example.invalid"},
            "gemma4:27b": {"capabilities": ["completion", "tools", "thinking"]},
        }

    def environment(self):
        return {"OLLAMA_HOST": self.url.removeprefix("http://")}

    def error_body(self, refusal):
        return {"error": str(refusal)}

    def route(self, prompt):
        if prompt.path == "/api/tags":
            return {"models": [{"name": name, "model": name, "details": {}} for name in self.models]}
        require(prompt.path in ("/api/show", "/api/chat"), "404 page not found", 404)
        name = prompt.body["model"]
        require(name in self.models, f"model '{name}' not found", 404)
        capabilities = self.models[name]["capabilities"] + ["vision"] * self.has_vision
        if prompt.path == "/api/show":
            return self.models[name] | {
                "capabilities": capabilities,
                "details": {"family": "gemma4", "parameter_size": "27.4B"},
                "model_info": {"gemma4.context_length": LONGEST_CONTEXT},
            }
        read(prompt)
        check(prompt, capabilities)
        assert prompt.body.get("stream", True), "this server only streams"
        return list(self.stream(prompt, self.reply_to(prompt)))

    def stream(self, prompt, reply):
        def line(message, **fields):
            message = {"role": "assistant", "content": ""} | message
            return compact({"model": prompt.body["model"], "message": message, "done": False} | fields) + "\n"

        if prompt.body.get("think") is not False:
            prompt.reasoned = [f"Let me see… this is {self.new_id('thought')}."]
            for piece in deltas(prompt.reasoned[0]):
                yield line({"thinking": piece})
        for piece in deltas(reply.text):
            yield line({"content": piece})
        # Ollama parses a call before it sends it, so each comes whole.
        for index, (name, arguments) in enumerate(reply.calls):
            function = {"index": index, "name": name, "arguments": arguments}
            yield line({"tool_calls": [{"id": self.new_id("call"), "function": function}]})

        if reply.breaks_off:
            yield (
                compact({"error": "an error was encountered while running the model: unexpected EOF"}) + "\n"
            )
            return
        counts = {"prompt_eval_count": prompt.tokens, "eval_count": OUTPUT_TOKENS}
        yield line({}, done=True, done_reason="stop", **counts)


def surviving(schema, keywords):
    kept = {name: value for name, value in schema.items() if name in keywords}
    if "properties" in kept:
        kept["properties"] = {
            name: surviving(it, PROPERTY_KEYWORDS) for name, it in kept["properties"].items()
        }
    if "anyOf" in kept:
        kept["anyOf"] = [surviving(choice, PROPERTY_KEYWORDS) for choice in kept["anyOf"]]
    return kept


def read(prompt):
    functions = [tool["function"] for tool in prompt.body.get("tools", [])]
    prompt.tools = {it["name"]: surviving(it["parameters"], ROOT_KEYWORDS) for it in functions}
    prompt.tokens = o200k.count(compact(functions))
    for message in prompt.body["messages"]:
        text = message.get("content", "")
        calls = [call["function"] for call in message.get("tool_calls", [])]
        require(isinstance(text, str), "json: cannot unmarshal array into Go struct field of type string")
        for function in calls:
            require(isinstance(function["arguments"], dict), "json: cannot unmarshal string into arguments")
        for image in message.get("images", []):
            require(not image.startswith("data:"), "illegal base64 data at input byte 4")
            prompt.images.append(base64.b64decode(image))
        prompt.tokens += o200k.count(text) + o200k.count(compact(calls))
        if message["role"] == "system":
            prompt.system += text
        elif message["role"] == "assistant":
            prompt.replies += 1
            prompt.replayed += [message["thinking"]] if "thinking" in message else []
        else:
            prompt.heard.append(text)
        if message["role"] == "tool":
            prompt.results.append(text)


def check(prompt, capabilities):
    body = prompt.body
    name = body["model"]
    require("completion" in capabilities, f'"{name}" does not support chat')
    require("tools" in capabilities or not prompt.tools, f"{name} does not support tools")
    require("thinking" in capabilities or not body.get("think"), f'"{name}" does not support thinking')
    think = body.get("think", True)
    require(think in (True, False, "low", "medium", "high", "max"), f'invalid think value: "{think}"')
    has_eyes = "vision" in capabilities or not prompt.images
    require(has_eyes, "this model is missing data required for image input", 500)
    if prompt.tokens > body.get("options", {}).get("num_ctx", USUAL_CONTEXT):
        assert body.get("truncate") is False, "Ollama would have dropped messages in silence"
        raise Refused("the input length exceeds the context length")
