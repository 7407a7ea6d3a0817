// The hashes as a JavaScript engine computes them. Reads one JSON question a line,
// and answers each with {"ok": ...}.
import { hash } from "node:crypto";
import { createInterface } from "node:readline";
import canonicalize from "canonicalize";

const isObject = (value) => typeof value === "object" && value !== null && !Array.isArray(value);
const sha256 = (text) => hash("sha256", text);
const only = (object, keep) => Object.fromEntries(Object.entries(object).filter(([name]) => keep(name)));

// Names go in sorted; the engine itself then moves array indexes to the front.
function inEngineOrder(value) {
  if (Array.isArray(value)) return value.map(inEngineOrder);
  if (value === Infinity || value === -Infinity) throw new RangeError("not finite");
  if (!isObject(value)) return value;
  return Object.fromEntries(Object.keys(value).sort().map((name) => [name, inEngineOrder(value[name])]));
}

const forms = {
  rfc8785: (value) => canonicalize(value),
  "cesteral-c14n-v1": (value) => JSON.stringify(inEngineOrder(value)),
};

function orderSensitive(value) {
  if (typeof value !== "object" || value === null) return false;
  if (Object.values(value).some(orderSensitive)) return true;
  if (Array.isArray(value)) return false;
  const sorted = Object.keys(value).sort();
  return Object.keys(Object.fromEntries(sorted.map((name) => [name, 0]))).some((name, i) => name !== sorted[i]);
}

function definitionHash(tool, form) {
  if (!isObject(tool)) throw new TypeError("not a tool");
  const { name, description, inputSchema, outputSchema, annotations } = tool;
  return sha256(form({ name, description, inputSchema, outputSchema, annotations }));
}

function orRefused(compute) {
  try {
    return compute();
  } catch {
    return "refused";
  }
}

function hashes({ text, alg, exclude }) {
  const value = JSON.parse(text);
  const form = forms[alg];
  const args = isObject(value) ? only(value, (name) => !name.startsWith("__") && !exclude.includes(name)) : value;
  return {
    canonical: orRefused(() => form(value)),
    action: orRefused(() => sha256(form(value))),
    definition: orRefused(() => definitionHash(value, form)),
    args: orRefused(() => sha256(form(args))),
    orderSensitive: orderSensitive(value),
  };
}

// A job takes text and returns text, or a list that is joined outside the timing.
const jobs = {
  canonicalize: (text) => canonicalize(JSON.parse(text)),
  definitions(text) {
    const list = JSON.parse(text);
    return (list.result ?? list).tools.map((tool) => definitionHash(tool, forms["cesteral-c14n-v1"]));
  },
  hash(text) {
    const { content_hash, signature, ctx_id, lineage_id, origin_registry, created_at, ...content } = JSON.parse(text);
    return `sha256:${sha256(canonicalize(content))}`;
  },
};

let texts = [];
let runs = 0;

const ops = {
  hashes,
  load(question) {
    [texts, runs] = [question.texts, 0];
  },
  time({ job, times }) {
    const start = process.hrtime.bigint();
    for (const end = runs + times; runs < end; runs++) jobs[job](texts[runs % texts.length]);
    return Number(process.hrtime.bigint() - start);
  },
};

for await (const line of createInterface({ input: process.stdin })) {
  const question = JSON.parse(line);
  console.log(JSON.stringify({ ok: ops[question.op] ? ops[question.op](question) : `${jobs[question.op](question.text)}` }));
}
