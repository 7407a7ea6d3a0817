// Usage: node call.js TOOL ARGUMENTS COMMAND...
// Lists the tools of a stdio server with the TypeScript SDK's client, and prints what one returns.
import { Client } from "@modelcontextprotocol/sdk/client/index.js";
import { StdioClientTransport } from "@modelcontextprotocol/sdk/client/stdio.js";

const [name, values, command, ...args] = process.argv.slice(2);
const client = new Client({ name: "test", version: "1" });
await client.connect(new StdioClientTransport({ command, args, env: process.env }));
const { tools } = await client.listTools();
if (!tools.some((tool) => tool.name === name)) throw new Error(`${name} is not listed`);
const result = await client.callTool({ name, arguments: JSON.parse(values) });
console.log(result.content[0].text);
await client.close();
process.exitCode = result.isError ? 1 : 0;
