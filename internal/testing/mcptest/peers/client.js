// Usage: node client.js COMMAND...
// Drives server-everything with the TypeScript SDK's client, and prints what it sees,
// one line for each step. It calls no tool that reaches the network or reads the clock.
import { Client } from "@modelcontextprotocol/sdk/client/index.js";
import { StdioClientTransport } from "@modelcontextprotocol/sdk/client/stdio.js";
import * as types from "@modelcontextprotocol/sdk/types.js";

const [command, ...args] = process.argv.slice(2);
const client = new Client(
  { name: "test", version: "1" },
  { capabilities: { roots: {}, sampling: {}, elicitation: { form: {} }, tasks: {} } },
);
client.setRequestHandler(types.ListRootsRequestSchema, () => ({ roots: [{ uri: "file:///project" }] }));
client.setRequestHandler(types.ElicitRequestSchema, () => ({ action: "decline" }));
client.setRequestHandler(types.CreateMessageRequestSchema, () => ({
  model: "none",
  role: "assistant",
  content: { type: "text", text: "sampled" },
}));
await client.connect(new StdioClientTransport({ command, args, env: process.env }));

const show = (step, value) => console.log(step, JSON.stringify(value));
const call = (name, values, options) => client.callTool({ name, arguments: values }, undefined, options);

show("greeting", [client.getServerVersion(), client.getServerCapabilities(), client.getInstructions()]);
show("ping", await client.ping());
show("tools", await client.listTools());
show("prompts", await client.listPrompts());
show("prompt", await client.getPrompt({ name: "args-prompt", arguments: { city: "Oslo" } }));
const { resources } = await client.listResources();
show("resource", await client.readResource({ uri: resources[0].uri }));
show("completion", await client.complete({
  ref: { type: "ref/prompt", name: "completable-prompt" },
  argument: { name: "department", value: "E" },
}));

show("concurrent", await Promise.all([...Array(20).keys()].map((a) => call("get-sum", { a, b: 0.5 }))));
show("large", (await call("echo", { message: "é".repeat(500_000) })).content[0].text.length);
show("structured", await call("get-structured-content", { location: "Chicago" }));
show("image", await call("get-tiny-image", {}));
show("invalid", await call("get-sum", { a: "one" }));
show("roots", await call("get-roots-list", {}));
show("sampling", await call("trigger-sampling-request", { prompt: "Hello" }));
show("elicitation", await call("trigger-elicitation-request", {}));

const abort = new AbortController();
const slow = call("trigger-long-running-operation", { duration: 2, steps: 20 }, {
  signal: abort.signal,
  onprogress: (progress) => abort.abort(`after step ${progress.progress}`),
});
show("cancelled", await slow.catch((error) => String(error)));

const research = { name: "simulate-research-query", arguments: { topic: "anchors" } };
for await (const message of client.experimental.tasks.callToolStream(research, undefined, { task: { ttl: 60_000 } })) {
  if (message.type === "error") throw message.error;
  if (message.type === "result") show("task", message.result.content);
}
await client.close();
