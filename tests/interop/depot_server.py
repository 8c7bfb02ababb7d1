"""An MCP server on the official SDK, with nested arguments and each kind of result."""

import base64
from enum import StrEnum

from mcp.server.mcpserver import Audio, MCPServer
from mcp.types import (
    BlobResourceContents,
    CallToolResult,
    EmbeddedResource,
    ResourceLink,
    TextContent,
    TextResourceContents,
)
from pydantic import BaseModel

server = MCPServer("depot")


class Speed(StrEnum):
    POST = "post"
    COURIER = "courier"


class Address(BaseModel):
    city: str
    postcode: str


class Parcel(BaseModel):
    to: Address
    speed: Speed
    return_to: Address | None = None


@server.tool()
def ship(parcel: Parcel) -> str:
    """Ships a parcel."""
    return f"It goes to {parcel.to.city} by {parcel.speed}."


@server.tool()
def weigh() -> CallToolResult:
    """Gives a summary as text, and the facts as structured content."""
    summary = TextContent(type="text", text="One parcel was weighed.")
    return CallToolResult(content=[summary], structured_content={"grams": 1250})


@server.tool()
def sender() -> Address:
    """Gives structured content, which the SDK repeats as text."""
    return Address(city="Tromsø", postcode="9008")


@server.tool()
def voicemail() -> Audio:
    """Gives audio."""
    return Audio(data=b"RIFF\0\0\0\0WAVE" + bytes(500), format="wav")


@server.tool()
def invoice() -> CallToolResult:
    """Gives a link to a resource."""
    return CallToolResult(content=[ResourceLink(type="resource_link", name="March", uri="depot://invoice/3")])


@server.tool()
def papers() -> CallToolResult:
    """Gives two embedded resources: one as text, and one as a blob."""
    note = TextResourceContents(uri="depot://note", text="Leave it with the neighbour.")
    table = base64.b64encode(b"item,count\nbolts,40\n").decode()
    contents = BlobResourceContents(uri="depot://contents", mime_type="text/csv", blob=table)
    return CallToolResult(content=[EmbeddedResource(type="resource", resource=it) for it in (note, contents)])


@server.tool()
def manifest() -> str:
    """Gives the text of manifest.txt."""
    with open("manifest.txt", encoding="utf-8") as file:
        return file.read()


if __name__ == "__main__":
    server.run()
