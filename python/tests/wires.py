"""Three wire formats: Anthropic's messages, and OpenAI's chat completions and responses.

A reader turns a request into its parts, in the order in which a cache reads them. A writer gives a reply
whole, and as the events of a stream. Where the format has signed thinking, every reply opens with some.
"""

import json
from dataclasses import dataclass


@dataclass
class Part:
    role: str
    """One of definition, system, user, thinking, assistant and tool."""
    text: str
    sent: str
    """All of it, as JSON."""
    id: str | None = None
    """The signature of thinking, or the id of a call."""


def part(role, text, block, id=None):
    unmarked = {name: value for name, value in block.items() if name != "cache_control"}
    return Part(role, text, json.dumps(unmarked, sort_keys=True), id)


def blocks_of(content):
    if isinstance(content, str):
        return [{"type": "text", "text": content}]
    return content or []


def text_of(content):
    return "".join(block.get("text", "") for block in blocks_of(content))


def frame(event):
    if isinstance(event, str):
        return f"data: {event}\n\n"
    name = f"event: {event['type']}\n" if "type" in event else ""
    return f"{name}data: {json.dumps(event)}\n\n"


def read_anthropic(body):
    for tool in body.get("tools", []):
        yield part("definition", tool["name"], tool)
    for block in blocks_of(body.get("system")):
        yield part("system", block["text"], block)
    for message in body["messages"]:
        for block in blocks_of(message["content"]):
            match block["type"]:
                case "thinking":
                    yield part("thinking", block["thinking"], block, block["signature"])
                case "tool_use":
                    yield part("assistant", "", block, block["id"])
                case "tool_result":
                    yield part("tool", text_of(block["content"]), block)
                case _:
                    yield part(message["role"], block["text"], block)


def write_anthropic(reply, reply_id, model, usage):
    blocks = [{"type": "thinking", "thinking": "The next step follows.", "signature": reply_id}]
    if isinstance(reply, str):
        blocks.append({"type": "text", "text": reply})
    else:
        for index, call in enumerate(reply):
            blocks.append(
                {"type": "tool_use", "id": f"{reply_id}_{index}", "name": call.tool, "input": call.arguments}
            )
    spent = {
        "input_tokens": usage["input"] - usage["cached"],
        "cache_read_input_tokens": usage["cached"],
        "cache_creation_input_tokens": 0,
        "output_tokens": usage["output"],
    }
    head = {"id": f"msg_{reply_id}", "type": "message", "role": "assistant", "model": model}
    end = {"stop_reason": "end_turn" if isinstance(reply, str) else "tool_use", "stop_sequence": None}

    events = [{"type": "message_start", "message": head | {"content": [], "usage": spent}}]
    for index, block in enumerate(blocks):
        empty, deltas = _in_pieces(block)
        events.append({"type": "content_block_start", "index": index, "content_block": block | empty})
        events += [{"type": "content_block_delta", "index": index, "delta": delta} for delta in deltas]
        events.append({"type": "content_block_stop", "index": index})
    events += [{"type": "message_delta", "delta": end, "usage": spent}, {"type": "message_stop"}]
    return head | end | {"content": blocks, "usage": spent}, events


def _in_pieces(block):
    """The fields that are empty as a block starts, and the deltas that fill them."""
    if block["type"] == "thinking":
        words = {"type": "thinking_delta", "thinking": block["thinking"]}
        signature = {"type": "signature_delta", "signature": block["signature"]}
        return {"thinking": "", "signature": ""}, [words, signature]
    if block["type"] == "text":
        halves = block["text"][:2], block["text"][2:]
        return {"text": ""}, [{"type": "text_delta", "text": half} for half in halves]
    return {"input": {}}, [{"type": "input_json_delta", "partial_json": json.dumps(block["input"])}]


def read_chat(body):
    for tool in body.get("tools", []):
        yield part("definition", tool["function"]["name"], tool)
    for message in body["messages"]:
        first_call = (message.get("tool_calls") or [{}])[0]
        role = "system" if message["role"] == "developer" else message["role"]
        yield part(role, text_of(message.get("content")), message, first_call.get("id"))


def write_chat(reply, reply_id, model, usage):
    message = {"role": "assistant", "content": reply}
    if not isinstance(reply, str):
        functions = [{"name": call.tool, "arguments": json.dumps(call.arguments)} for call in reply]
        message["content"] = None
        message["tool_calls"] = [
            {"index": index, "id": f"{reply_id}_{index}", "type": "function", "function": function}
            for index, function in enumerate(functions)
        ]
    spent = {
        "prompt_tokens": usage["input"],
        "prompt_tokens_details": {"cached_tokens": usage["cached"]},
        "completion_tokens": usage["output"],
        "total_tokens": usage["input"] + usage["output"],
    }
    head = {"id": reply_id, "created": 0, "model": model}
    choice = {"index": 0, "finish_reason": "stop" if isinstance(reply, str) else "tool_calls"}
    chunk = head | {"object": "chat.completion.chunk"}
    events = [chunk | {"choices": [choice | {"delta": message}]}, chunk | {"choices": [], "usage": spent}]
    whole = head | {"object": "chat.completion", "choices": [choice | {"message": message}], "usage": spent}
    return whole, [*events, "[DONE]"]


def read_responses(body):
    for tool in body.get("tools", []):
        yield part("definition", tool["name"], tool)
    for block in blocks_of(body.get("instructions")):
        yield part("system", block["text"], block)
    for item in body["input"]:
        match item.get("type", "message"):
            case "reasoning":
                yield part("thinking", "", item, item["encrypted_content"])
            case "function_call":
                yield part("assistant", "", item, item["call_id"])
            case "function_call_output":
                yield part("tool", text_of(item["output"]), item)
            case _:
                yield part(item["role"], text_of(item["content"]), item)


def write_responses(reply, reply_id, model, usage):
    items = [{"type": "reasoning", "id": f"rs_{reply_id}", "summary": [], "encrypted_content": reply_id}]
    if isinstance(reply, str):
        content = [{"type": "output_text", "text": reply, "annotations": []}]
        message = {"type": "message", "id": f"msg_{reply_id}", "role": "assistant", "status": "completed"}
        items.append(message | {"content": content})
    else:
        for index, call in enumerate(reply):
            ids = {"id": f"fc_{reply_id}_{index}", "call_id": f"{reply_id}_{index}"}
            called = {"name": call.tool, "arguments": json.dumps(call.arguments)}
            items.append({"type": "function_call", "status": "completed"} | ids | called)
    spent = {
        "input_tokens": usage["input"],
        "input_tokens_details": {"cached_tokens": usage["cached"], "cache_write_tokens": 0},
        "output_tokens": usage["output"],
        "output_tokens_details": {"reasoning_tokens": 0},
        "total_tokens": usage["input"] + usage["output"],
    }
    head = {"id": f"resp_{reply_id}", "object": "response", "created_at": 0, "model": model}
    whole = head | {"status": "completed", "output": items, "usage": spent}

    events = [{"type": "response.created", "response": head | {"status": "in_progress", "output": []}}]
    for index, item in enumerate(items):
        events.append({"type": "response.output_item.added", "output_index": index, "item": item})
        events.append({"type": "response.output_item.done", "output_index": index, "item": item})
    events.append({"type": "response.completed", "response": whole})
    return whole, [event | {"sequence_number": number} for number, event in enumerate(events)]


BY_PATH = {"/v1/messages": "anthropic", "/v1/chat/completions": "chat", "/v1/responses": "responses"}
READERS = {"anthropic": read_anthropic, "chat": read_chat, "responses": read_responses}
WRITERS = {"anthropic": write_anthropic, "chat": write_chat, "responses": write_responses}
