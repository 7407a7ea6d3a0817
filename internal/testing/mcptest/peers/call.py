"""Usage: python call.py TOOL ARGUMENTS COMMAND...

Lists the tools of a stdio server with the Python SDK's client, and prints what one returns.
"""

import asyncio
import json
import os
import sys

from mcp import Client, StdioServerParameters


async def main(name: str, values: str, command: str, *args: str) -> int:
    async with Client(StdioServerParameters(command=command, args=list(args), env=dict(os.environ))) as client:
        listed = await client.list_tools()
        if not any(tool.name == name for tool in listed.tools):
            raise LookupError(f"{name} is not listed")
        result = await client.call_tool(name, json.loads(values))
        print(result.content[0].text)
        return int(result.is_error)


sys.exit(asyncio.run(main(*sys.argv[1:])))
