"""Anthropic's messages API: its rules, its signed thinking and its prompt cache."""

import base64
import hashlib
import itertools
import re
from dataclasses import dataclass

import o200k
from provider import CACHE_MINIMUM, KEY, OUTPUT_TOKENS, Provider, compact, deltas, event, require

FIELDS = {"model", "max_tokens", "messages", "system", "stream", "tools", "tool_choice", "thinking"}
FIELDS |= {"output_config", "temperature", "top_p", "top_k", "metadata", "stop_sequences", "cache_control"}
TOOL_NAME = r"^[a-zA-Z0-9_-]{1,128}$"
THINKING = {"thinking", "redacted_thinking"}
IMAGE_STARTS = {
    "image/png": b"\x89PNG",
    "image/jpeg": b"\xff\xd8",
    "image/gif": b"GIF",
    "image/webp": b"RIFF",
}
BREAKPOINTS = 4
LOOKBACK = 20
ERROR_TYPES = {400: "invalid_request_error", 401: "authentication_error", 404: "not_found_error"}


@dataclass
class Position:
    """A place at which a cached prefix can end."""

    digest: str
    tokens: int
    is_marked: bool


def blocks_of(content):
    return [{"type": "text", "text": content}] if isinstance(content, str) else content


def unmarked(block):
    return {name: value for name, value in block.items() if name != "cache_control"}


def digest(*parts):
    return hashlib.sha256(compact(parts).encode()).hexdigest()


def text_in(block):
    if block.get("type") == "tool_result":
        return "\n".join(part["text"] for part in blocks_of(block.get("content", [])) if "text" in part)
    if block.get("type") == "tool_use":
        return block["name"] + compact(block["input"])
    if "input_schema" in block:
        return compact(unmarked(block))
    return block.get("text", block.get("thinking", ""))


def binding(body, earlier):
    """What thinking is bound to. Cache marks, the order of tools and other thinking are no part of it."""
    tools = sorted(compact(unmarked(tool)) for tool in body.get("tools", []))
    system = [unmarked(block) for block in blocks_of(body.get("system", []))]
    said = [
        (message["role"], unmarked(block))
        for message in earlier
        for block in blocks_of(message["content"])
        if block["type"] not in THINKING
    ]
    return digest(tools, system, said)


def positions(body):
    """The cache reads tools, then the system prompt, then messages. A run of calls or results counts once."""
    blocks = [("tools", tool) for tool in body.get("tools", [])]
    blocks += [("system", block) for block in blocks_of(body.get("system", []))]
    for message in body["messages"]:
        # A change of `tool_choice` loses the messages, and keeps the tools and the system prompt.
        place = (message["role"], body.get("tool_choice"))
        blocks += [(place, block) for block in blocks_of(message["content"])]

    found = []
    last = Position(body["model"], 0, False)
    last_type = None
    for place, block in blocks:
        continues_run = block.get("type") == last_type and last_type in ("tool_use", "tool_result")
        if continues_run and not last.is_marked:
            found.pop()
        tokens = last.tokens + o200k.count(text_in(block))
        last = Position(digest(last.digest, place, unmarked(block)), tokens, "cache_control" in block)
        last_type = block.get("type")
        found.append(last)
    last.is_marked |= "cache_control" in body
    return found


class Cache:
    """A prefix is written only at a breakpoint, and is found only by looking back from one."""

    def __init__(self, minimum):
        self.minimum = minimum
        self.prefixes = set()

    def use(self, positions):
        """Gives the tokens that are read, and those that are written."""
        marks = [n for n, it in enumerate(positions) if it.is_marked and it.tokens >= self.minimum]
        in_reach = [it for mark in marks for it in positions[: mark + 1][-LOOKBACK:]]
        read = max((it.tokens for it in in_reach if it.digest in self.prefixes), default=0)
        self.prefixes.update(positions[mark].digest for mark in marks)
        return read, (positions[marks[-1]].tokens - read if marks else 0)


class Anthropic(Provider):
    MODEL = "anthropic/claude-sonnet-5-5"

    def __init__(self, sandbox):
        super().__init__(sandbox)
        self.context = 1_000_000
        self.needs_workspace = False
        # By default the words of thinking are left out, and only its signature is sent.
        self.shows_thinking = False
        self.cache = Cache(CACHE_MINIMUM)
        self.cache_of_any_length = Cache(0)
        # For each block of thinking that was sent: what it is bound to, and the block before it.
        self.signed = {}

    def environment(self):
        return {"ANTHROPIC_BASE_URL": self.url, "ANTHROPIC_API_KEY": KEY}

    def error_body(self, refusal):
        return {"type": "error", "error": {"type": ERROR_TYPES[refusal.status], "message": str(refusal)}}

    def route(self, prompt):
        require(prompt.path == "/v1/messages", "Not Found", 404)
        self.check_headers(prompt.headers)
        check_settings(prompt.body)
        check_tools(prompt.body)
        check_messages(prompt.body)
        self.check_thinking(prompt.body)
        read(prompt)
        self.count(prompt)
        assert prompt.body.get("stream"), "this server only streams"
        reply = self.reply_to(prompt)
        return list(self.stream(prompt, reply))

    def check_headers(self, headers):
        require(headers["x-api-key"] == KEY, "invalid x-api-key", 401)
        require(headers["anthropic-version"], "anthropic-version: header is required")
        require(
            headers["anthropic-workspace-id"] or not self.needs_workspace,
            "anthropic-workspace-id is required when authenticating with an identity-linked API key",
        )

    def check_thinking(self, body):
        """Thinking may be dropped from the front or from the back, but not from the middle."""
        previous = None
        for n, message in enumerate(body["messages"]):
            for m, block in enumerate(blocks_of(message["content"])):
                if block["type"] not in THINKING:
                    continue
                invalid = f"messages.{n}.content.{m}: Invalid `signature` in `{block['type']}` block."
                identity = digest(sorted(block.items()))
                require(identity in self.signed, invalid)
                bound_to, follows = self.signed[identity]
                is_in_place = bound_to == binding(body, body["messages"][:n]) and previous in (None, follows)
                require(is_in_place, f"{invalid} The block is bound to a different conversation.")
                previous = identity

    def count(self, prompt):
        found = positions(prompt.body)
        marks = sum(position.is_marked for position in found)
        require(
            marks <= BREAKPOINTS,
            f"A maximum of {BREAKPOINTS} blocks with cache_control may be provided. Found {marks}.",
        )
        prompt.tokens = found[-1].tokens
        too_long = f"prompt is too long: {prompt.tokens} tokens > {self.context} maximum"
        require(prompt.tokens <= self.context, too_long)
        with self.lock:
            prompt.cached, prompt.cache_written = self.cache.use(found)
            prompt.repeated, _ = self.cache_of_any_length.use(found)

    def think(self, prompt):
        words = "Let me see… the next step follows from the last. " if self.shows_thinking else ""
        blocks = [{"type": "thinking", "thinking": words, "signature": digest(self.new_id("signature"))}]
        if self.shows_thinking:
            blocks.append({"type": "redacted_thinking", "data": digest(self.new_id("redacted"))})
        previous = digest(sorted(prompt.replayed[-1].items())) if prompt.replayed else None
        for block in blocks:
            identity = digest(sorted(block.items()))
            self.signed[identity] = (binding(prompt.body, prompt.body["messages"]), previous)
            previous = identity
        return blocks

    def stream(self, prompt, reply):
        usage = {
            "input_tokens": prompt.tokens - prompt.cached - prompt.cache_written,
            "cache_creation_input_tokens": prompt.cache_written,
            "cache_read_input_tokens": prompt.cached,
            "output_tokens": 1,
        }
        message = {"id": self.new_id("msg"), "type": "message", "role": "assistant", "content": []}
        yield event("message_start", message=message | {"stop_reason": None, "usage": usage})
        yield event("ping")

        prompt.reasoned = self.think(prompt)
        # The API may send an empty text before a call, though it takes none back.
        blocks = [*prompt.reasoned, {"type": "text", "text": reply.text}]
        for name, arguments in reply.calls:
            blocks.append({"type": "tool_use", "id": self.new_id("toolu"), "name": name, "input": arguments})
        for index, block in enumerate(blocks):
            start, pieces = in_pieces(block)
            yield event("content_block_start", index=index, content_block=start)
            for piece in pieces:
                yield event("content_block_delta", index=index, delta=piece)
            yield event("content_block_stop", index=index)

        if reply.breaks_off:
            yield event("error", error={"type": "overloaded_error", "message": "Overloaded"})
            return
        delta = {"stop_reason": "tool_use" if reply.calls else "end_turn", "stop_sequence": None}
        yield event("message_delta", delta=delta, usage={"output_tokens": OUTPUT_TOKENS})
        yield event("message_stop")


def in_pieces(block):
    """A block as it starts, and the deltas that fill it."""
    match block["type"]:
        case "thinking":
            pieces = [{"type": "thinking_delta", "thinking": it} for it in deltas(block["thinking"])]
            pieces.append({"type": "signature_delta", "signature": block["signature"]})
            return block | {"thinking": "", "signature": ""}, pieces
        case "text":
            return block | {"text": ""}, [{"type": "text_delta", "text": it} for it in deltas(block["text"])]
        case "tool_use":
            parts = ["", *deltas(compact(block["input"]) if block["input"] else "")]
            return block | {"input": {}}, [{"type": "input_json_delta", "partial_json": it} for it in parts]
    return block, []


def check_settings(body):
    for name in body:
        require(name in FIELDS, f"{name}: Extra inputs are not permitted")
    require(body.get("max_tokens", 0) >= 1, "max_tokens: Field required")
    effort = body.get("output_config", {}).get("effort")
    require(
        effort in (None, "low", "medium", "high", "xhigh", "max"),
        "output_config.effort: Input should be 'low', 'medium', 'high', 'xhigh' or 'max'",
    )
    if "-5-5" not in body["model"]:
        require(effort is None, "This model does not support the effort parameter.")
        return
    for name in ("temperature", "top_p", "top_k"):
        require(name not in body, f"`{name}` is not supported for this model.")
    thinking = body.get("thinking", {}).get("type")
    require(thinking not in ("enabled", "disabled"), f'"thinking.type.{thinking}" is not supported.')
    require(
        body.get("tool_choice", {}).get("type") not in ("any", "tool"),
        'tool_choice: type "tool" and "any" are not supported for this model.',
    )


def check_tools(body):
    tools = body.get("tools", [])
    require(len({tool["name"] for tool in tools}) == len(tools), "tools: Tool names must be unique.")
    for n, tool in enumerate(tools):
        where = f"tools.{n}.custom"
        schema = tool["input_schema"]
        require(re.match(TOOL_NAME, tool["name"]), f"{where}.name: String should match pattern '{TOOL_NAME}'")
        require(schema.get("type") == "object", f"{where}.input_schema.type: Input should be 'object'")
        require(
            not schema.keys() & {"oneOf", "allOf", "anyOf"},
            f"{where}.input_schema: input_schema does not support oneOf, allOf, or anyOf at the top level",
        )


def check_messages(body):
    messages = body["messages"]
    require(messages, "messages: at least one message is required")
    require(messages[-1]["role"] == "user", "This model does not support assistant message prefill.")
    for block in blocks_of(body.get("system", [])):
        check_block(block)

    unanswered = []
    used_ids = []
    for n, message in enumerate(messages):
        blocks = blocks_of(message["content"])
        require(message["role"] in ("user", "assistant"), f"messages.{n}: Unexpected role")
        require(blocks, f"messages.{n}: all messages must have non-empty content")
        leading = itertools.takewhile(lambda block: block["type"] == "tool_result", blocks)
        missing = set(unanswered) - {block["tool_use_id"] for block in leading}
        require(
            not missing,
            f"messages.{n - 1}: `tool_use` ids were found without `tool_result` blocks immediately after: "
            f"{', '.join(missing)}.",
        )
        for block in blocks:
            check_block(block)
            if block["type"] == "tool_result":
                answered = block["tool_use_id"]
                unexpected = f"unexpected `tool_use_id` found in `tool_result` blocks: {answered}."
                require(answered in unanswered, f"messages.{n}: {unexpected}")
                unanswered.remove(answered)
        unanswered = [block["id"] for block in blocks if block["type"] == "tool_use"]
        used_ids += unanswered
    require(len(set(used_ids)) == len(used_ids), "messages: `tool_use` ids must be unique")


def check_block(block):
    match block["type"]:
        case "text":
            require(block["text"].strip(), "messages: text content blocks must be non-empty")
        case "tool_use":
            require(isinstance(block["input"], dict), "tool_use.input: Input should be a valid dictionary")
        case "tool_result":
            for part in blocks_of(block.get("content", [])):
                check_block(part)
        case "image":
            source = block["source"]
            start = IMAGE_STARTS.get(source["media_type"])
            is_as_said = start and base64.b64decode(source["data"]).startswith(start)
            require(is_as_said, f"Image does not match the provided media type {source['media_type']}")
        case other:
            require(other in THINKING, f"Input tag '{other}' does not match any of the expected tags")
            require("cache_control" not in block, f"{other}.cache_control: Extra inputs are not permitted")


def read(prompt):
    body = prompt.body
    prompt.system = "\n".join(map(text_in, blocks_of(body.get("system", []))))
    prompt.tools = {tool["name"]: tool["input_schema"] for tool in body.get("tools", [])}
    for message in body["messages"]:
        blocks = blocks_of(message["content"])
        if message["role"] == "assistant":
            prompt.replies += 1
            prompt.replayed += [block for block in blocks if block["type"] in THINKING]
            continue
        for block in blocks:
            if block["type"] != "image":
                prompt.heard.append(text_in(block))
            if block["type"] == "tool_result":
                prompt.results.append(text_in(block))
            parts = [block, *blocks_of(block.get("content", []))]
            prompt.images += [base64.b64decode(it["source"]["data"]) for it in parts if it["type"] == "image"]
