// The client that @modelcontextprotocol/conformance starts: the TypeScript SDK's, behind
// a guard, with a user who does what the guard's errors say. The lock starts empty and the
// user approves what the guard blocks, so only the guard ever speaks MCP to the server.
import { execFileSync } from "node:child_process";
import { writeFileSync } from "node:fs";
import { setTimeout } from "node:timers/promises";
import { Client } from "@modelcontextprotocol/sdk/client/index.js";
import { StdioClientTransport } from "@modelcontextprotocol/sdk/client/stdio.js";
import { ElicitRequestSchema } from "@modelcontextprotocol/sdk/types.js";

const scenario = process.env.MCP_CONFORMANCE_SCENARIO;
const context = JSON.parse(process.env.MCP_CONFORMANCE_CONTEXT ?? "{}");
const kedge = (...args) => execFileSync("kedge", ["mcp", ...args], { stdio: "inherit" });

const args = ["mcp", "guard", "s", "--refresh", "50ms", "--url", process.argv.at(-1)];
if (scenario === "auth/basic-cimd") context.client_id = "https://conformance-test.local/client-metadata.json";
if (scenario.startsWith("auth/client-credentials")) args.push("--oauth-client-credentials");
if (context.client_id) args.push("--oauth-client-id", context.client_id);
if (context.client_secret) {
  process.env.SECRET = context.client_secret;
  args.push("--oauth-client-secret-env", "SECRET");
}
if (context.private_key_pem) {
  writeFileSync("client.pem", context.private_key_pem);
  args.push("--oauth-client-key", "client.pem");
}

let loginsLeft = 2;
async function loggingIn(step) {
  try {
    return await step();
  } catch (error) {
    if (!error.message.endsWith("kedge mcp login s") || loginsLeft-- === 0) throw error;
    kedge("login", "s");
    return loggingIn(step);
  }
}

async function connect() {
  const client = new Client({ name: "test", version: "1" }, { capabilities: { elicitation: { form: { applyDefaults: true } } } });
  client.setRequestHandler(ElicitRequestSchema, () => ({ action: "accept", content: {} }));
  await client.connect(new StdioClientTransport({ command: "kedge", args, env: process.env }));
  return client;
}

async function approveAndCall(client) {
  let { tools } = await loggingIn(() => client.listTools());
  if (tools.length > 0) throw new Error("the guard lists a tool that nobody approved");
  kedge("approve", "s");
  while (tools.length === 0) {
    await setTimeout(100);
    ({ tools } = await client.listTools());
  }
  console.log(await loggingIn(() => client.callTool({ name: tools[0].name, arguments: { a: 2, b: 3 } })));
}

writeFileSync("none.json", "[]");
kedge("pin", "s", "--tools", "none.json");
const client = await loggingIn(connect);
try {
  if (scenario !== "initialize") await approveAndCall(client);
} finally {
  await client.close();
}
