"""An MCP server on the official SDK, whose one tool notes what it was asked to restart."""

import sys
from pathlib import Path

from mcp.server.mcpserver import MCPServer

server = MCPServer("ops")


@server.tool()
def restart(host: str) -> str:
    """Restarts a host."""
    with Path("restarted").open("a") as notes:
        notes.write(f"{host}\n")
    return f"{host} is back"


if __name__ == "__main__":
    if port := sys.argv[1:]:
        server.run("streamable-http", host="127.0.0.1", port=int(port[0]))
    else:
        server.run()
