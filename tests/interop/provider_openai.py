"""OpenAI's two APIs, chat completions and responses, and the automatic cache that serves both."""

import base64
import os
import re

import o200k
from provider import CACHE_MINIMUM, KEY, OUTPUT_TOKENS, Provider, compact, deltas, event, require

SHARED_FIELDS = {"model", "stream", "tools", "tool_choice", "temperature", "store", "prompt_cache_key"}
CHAT_FIELDS = SHARED_FIELDS | {"messages", "max_tokens", "max_completion_tokens", "stream_options"}
CHAT_FIELDS |= {"reasoning_effort", "response_format", "parallel_tool_calls"}
RESPONSES_FIELDS = SHARED_FIELDS | {"input", "instructions", "max_output_tokens", "include", "reasoning"}
RESPONSES_FIELDS |= {"text", "parallel_tool_calls"}
TOOL_NAME = r"^[a-zA-Z0-9_-]{1,64}$"
CACHE_STEP = 128
SERVER_ERROR = "The server had an error while processing your request. Sorry about that!"


class OpenAI(Provider):
    MODEL = "openai/gpt-5.4-mini"

    def __init__(self, sandbox):
        super().__init__(sandbox)
        self.has_vision = True
        # Azure takes the key in another header.
        self.credential = ("authorization", f"Bearer {KEY}")
        # The tokens of each earlier prompt, by the cache that it went to.
        self.caches = {}
        # By their ids: each item of reasoning that was sent, and the reasoning that led to each call.
        self.reasoning = {}
        self.reason_for = {}

    def environment(self):
        return {"OPENAI_BASE_URL": f"{self.url}/v1", "OPENAI_API_KEY": KEY}

    def error_body(self, refusal):
        error = {"message": str(refusal), "type": "invalid_request_error", "param": None, "code": None}
        return {"error": error | refusal.details}

    def route(self, prompt):
        header, value = self.credential
        require(prompt.headers[header] == value, "Incorrect API key provided.", 401, code="invalid_api_key")
        assert prompt.body.get("stream"), "this server only streams"
        if prompt.path == "/v1/responses":
            self.count(prompt, self.read_responses(prompt))
            return list(self.stream_responses(prompt, self.reply_to(prompt)))
        require(prompt.path == "/v1/chat/completions", f"Invalid URL (POST {prompt.path})", 404)
        self.count(prompt, self.read_chat(prompt))
        return list(self.stream_chat(prompt, self.reply_to(prompt)))

    def count(self, prompt, parts):
        """The longest prefix that an earlier prompt shares is cached, in whole steps from the minimum."""
        body = prompt.body
        tokens = [token for part in [compact(body.get("tools", [])), *parts] for token in o200k.tokens(part)]
        with self.lock:
            earlier = self.caches.setdefault((prompt.path, body["model"], body.get("prompt_cache_key")), [])
            prompt.repeated = max((len(os.path.commonprefix([it, tokens])) for it in earlier), default=0)
            earlier.append(tokens)
        prompt.tokens = len(tokens)
        if prompt.repeated >= CACHE_MINIMUM:
            prompt.cached = prompt.repeated // CACHE_STEP * CACHE_STEP

    def read_content(self, prompt, content, text_type, image_type):
        """Gives the text of a message, and adds its images to the prompt."""
        if isinstance(content, str):
            return content
        for part in content:
            require(part["type"] in (text_type, image_type), f"Invalid value: '{part['type']}'.")
            if part["type"] == image_type:
                require(
                    self.has_vision, "Invalid content type. image_url is only supported by certain models."
                )
                url = part["image_url"]["url"] if image_type == "image_url" else part["image_url"]
                data = re.fullmatch(r"data:image/(?:png|jpeg|gif|webp);base64,(.+)", url)
                require(data, "Invalid image URL.", code="invalid_image_url")
                prompt.images.append(base64.b64decode(data[1]))
        return "\n".join(part["text"] for part in content if part["type"] == text_type)

    def read_chat(self, prompt):
        """Checks and reads a request, and gives the text of each of its messages."""
        body = prompt.body
        check_fields(body, CHAT_FIELDS)
        check_chat_settings(body)
        prompt.tools = checked_tools([tool["function"] for tool in body.get("tools", [])])
        check_calls_are_answered(body["messages"])
        parts = []
        for message in body["messages"]:
            role = message["role"]
            image_type = "image_url" if role == "user" else None
            text = self.read_content(prompt, message.get("content") or "", "text", image_type)
            calls = [call["function"] for call in message.get("tool_calls", [])]
            parts.append(f"{role}\n{text}" + "".join(it["name"] + it["arguments"] for it in calls))
            if role in ("system", "developer"):
                prompt.system += text
            elif role == "assistant":
                prompt.replies += 1
            else:
                prompt.heard.append(text)
            if role == "tool":
                prompt.results.append(text)
        return parts

    def stream_chat(self, prompt, reply):
        head = {"id": self.new_id("chatcmpl"), "object": "chat.completion.chunk", "usage": None}

        def chunk(delta, finish_reason=None):
            choice = {"index": 0, "delta": delta, "finish_reason": finish_reason}
            return f"data: {compact(head | {'choices': [choice]})}\n\n"

        yield chunk({"role": "assistant", "content": None if reply.calls else "", "refusal": None})
        for piece in deltas(reply.text):
            yield chunk({"content": piece})
        for index, (name, arguments) in enumerate(reply.calls):
            start = {"index": index, "id": self.new_id("call"), "type": "function"}
            yield chunk({"tool_calls": [start | {"function": {"name": name, "arguments": ""}}]})
            for piece in deltas(compact(arguments)):
                yield chunk({"tool_calls": [{"index": index, "function": {"arguments": piece}}]})

        if reply.breaks_off:
            error = {"message": SERVER_ERROR, "type": "server_error", "param": None, "code": None}
            yield f"data: {compact({'error': error})}\n\n"
            return
        yield chunk({}, "tool_calls" if reply.calls else "stop")
        if prompt.body.get("stream_options", {}).get("include_usage"):
            usage = {
                "prompt_tokens": prompt.tokens,
                "completion_tokens": OUTPUT_TOKENS,
                "total_tokens": prompt.tokens + OUTPUT_TOKENS,
                "prompt_tokens_details": {"cached_tokens": prompt.cached},
            }
            yield f"data: {compact(head | {'choices': [], 'usage': usage})}\n\n"
        yield "data: [DONE]\n\n"

    def read_responses(self, prompt):
        """Checks and reads a request, and gives the text of each of its items."""
        body = prompt.body
        check_fields(body, RESPONSES_FIELDS)
        require(body.get("max_output_tokens", 16) >= 16, "Invalid 'max_output_tokens': below minimum value.")
        prompt.tools = checked_tools(body.get("tools", []))
        prompt.system = body.get("instructions", "")
        self.check_items(body["input"])
        parts = [prompt.system]
        was_models = False
        for item in body["input"]:
            kind = item.get("type", "message")
            is_models = kind in ("reasoning", "function_call") or item.get("role") == "assistant"
            prompt.replies += is_models and not was_models
            was_models = is_models
            if kind == "reasoning":
                prompt.replayed.append(item)
            elif kind == "function_call":
                parts.append(item["name"] + item["arguments"])
            elif is_models:
                parts.append(self.read_content(prompt, item["content"], "output_text", None))
            else:
                content = item["output" if kind == "function_call_output" else "content"]
                parts.append(self.read_content(prompt, content, "input_text", "input_image"))
                prompt.heard.append(parts[-1])
            if kind == "function_call_output":
                prompt.results.append(parts[-1])
        return parts

    def check_items(self, items):
        def of_type(kind):
            return [item for item in items if item.get("type") == kind]

        for item in of_type("reasoning"):
            require(
                item.get("encrypted_content"),
                f"Item with id '{item['id']}' not found. "
                "Items are not persisted when `store` is set to false.",
                404,
            )
            require(
                self.reasoning.get(item["id"]) == item["encrypted_content"],
                f"The encrypted content for item {item['id']} could not be verified.",
            )
        replayed = [item["id"] for item in of_type("reasoning")]
        calls = [item["call_id"] for item in of_type("function_call")]
        outputs = [item["call_id"] for item in of_type("function_call_output")]
        for item in of_type("function_call"):
            require(item["call_id"] in outputs, f"No tool output found for function call {item['call_id']}.")
            require(
                "id" not in item or self.reason_for.get(item["id"]) in replayed,
                f"Item '{item.get('id')}' of type 'function_call' was provided without its required "
                "'reasoning' item.",
            )
        for output in outputs:
            require(output in calls, f"No tool call found for function call output with call_id {output}.")

    def output_items(self, prompt, reply):
        reasoning = {"id": self.new_id("rs"), "type": "reasoning", "summary": []}
        if "reasoning.encrypted_content" in prompt.body.get("include", []):
            reasoning["encrypted_content"] = self.reasoning[reasoning["id"]] = self.new_id("gAAAAAB")
        prompt.reasoned = [reasoning]
        items = [reasoning]
        if reply.text:
            content = [{"type": "output_text", "text": reply.text, "annotations": []}]
            message = {"id": self.new_id("msg"), "type": "message", "role": "assistant", "content": content}
            items.append(message | {"phase": "commentary" if reply.calls else "final_answer"})
        for name, arguments in reply.calls:
            item = {"id": self.new_id("fc"), "type": "function_call", "call_id": self.new_id("call")}
            self.reason_for[item["id"]] = reasoning["id"]
            items.append(item | {"name": name, "arguments": compact(arguments), "status": "completed"})
        return items

    def stream_responses(self, prompt, reply):
        response = {"id": self.new_id("resp"), "status": "in_progress", "error": None, "output": []}
        yield event("response.created", response=response)
        items = self.output_items(prompt, reply)
        for index, item in enumerate(items):
            place = {"output_index": index, "item_id": item["id"]}
            start = {"id": item["id"], "type": item["type"], "status": "in_progress"}
            yield event("response.output_item.added", output_index=index, item=start)
            if item["type"] == "message":
                for piece in deltas(reply.text):
                    yield event("response.output_text.delta", **place, content_index=0, delta=piece)
            if item["type"] == "function_call":
                for piece in deltas(item["arguments"]):
                    yield event("response.function_call_arguments.delta", **place, delta=piece)
                yield event("response.function_call_arguments.done", **place, arguments=item["arguments"])
            yield event("response.output_item.done", output_index=index, item=item)

        if reply.breaks_off:
            yield event("error", code="server_error", message=SERVER_ERROR, param=None)
            return
        usage = {
            "input_tokens": prompt.tokens,
            "input_tokens_details": {"cached_tokens": prompt.cached},
            "output_tokens": OUTPUT_TOKENS,
            "total_tokens": prompt.tokens + OUTPUT_TOKENS,
        }
        ending = {"status": "completed", "incomplete_details": None, "output": items, "usage": usage}
        yield event("response.completed", response=response | ending)


class Responses(OpenAI):
    """The same server, with a model that takes tools only at /v1/responses."""

    MODEL = "openai/gpt-5.6"
    SETTINGS = 'dialect = "responses"'


def check_fields(body, known):
    for name in body:
        require(name in known, f"Unknown parameter: '{name}'.", param=name, code="unknown_parameter")
    require(
        body.get("tools") or "tool_choice" not in body,
        "Invalid value for 'tool_choice': 'tool_choice' is only allowed when 'tools' are specified.",
    )


def check_chat_settings(body):
    model = body["model"]
    if not model.startswith("gpt-5"):
        return
    require(
        "max_tokens" not in body,
        "Unsupported parameter: 'max_tokens' is not supported with this model. "
        "Use 'max_completion_tokens' instead.",
        param="max_tokens",
    )
    reasons_unasked = model.startswith("gpt-5.6")
    effort = body.get("reasoning_effort", "medium" if reasons_unasked else "none")
    advice = "or set reasoning_effort to 'none'" if reasons_unasked else "instead"
    require(
        effort == "none" or not body.get("tools"),
        f"Function tools with reasoning_effort are not supported for {model} in /v1/chat/completions. "
        f"Please use /v1/responses {advice}.",
        param="reasoning_effort",
    )


def checked_tools(functions):
    for function in functions:
        require("name" in function, "Missing required parameter: 'tools[0].name'.")
        name = function["name"]
        schema = function["parameters"]
        require(re.match(TOOL_NAME, name), f"Invalid 'name': string does not match pattern '{TOOL_NAME}'.")
        require(
            schema.get("type") == "object" and not schema.keys() & {"oneOf", "anyOf", "allOf", "enum", "not"},
            f"Invalid schema for function '{name}': schema must have type 'object' and not have "
            "'oneOf'/'anyOf'/'allOf'/'enum'/'not' at the top level.",
        )
        for argument in schema.get("properties", {}).values():
            has_items = argument.get("type") != "array" or "items" in argument
            require(has_items, f"Invalid schema for function '{name}': array schema missing items.")
    return {function["name"]: function["parameters"] for function in functions}


def check_calls_are_answered(messages):
    unanswered = []
    for message in [*messages, {"role": "the end"}]:
        if message["role"] == "tool":
            require(
                message["tool_call_id"] in unanswered,
                "Invalid parameter: messages with role 'tool' must be a response to a preceding message "
                "with 'tool_calls'.",
            )
            unanswered.remove(message["tool_call_id"])
            continue
        require(
            not unanswered,
            "An assistant message with 'tool_calls' must be followed by tool messages responding to each "
            f"'tool_call_id'. The following tool_call_ids did not have response messages: {unanswered}",
        )
        unanswered = [call["id"] for call in message.get("tool_calls", [])]
