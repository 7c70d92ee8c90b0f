// Relays JSON-RPC from stdin through the official MCP client, which checks all that the server says.
// Usage: node relay.mjs NODE_MODULES COMMAND [ARGUMENT...]
// A request's method names a method of the client, and its params are that method's first argument.

import { realpathSync } from "node:fs";
import { createRequire } from "node:module";
import { join } from "node:path";
import { createInterface } from "node:readline";

const [modules, command, ...args] = process.argv.slice(2);
// Node looks for packages only under a folder that is really named `node_modules`.
const require = createRequire(join(realpathSync(modules), "relay"));
const { Client } = require("@modelcontextprotocol/sdk/client/index.js");
const { StdioClientTransport } = require("@modelcontextprotocol/sdk/client/stdio.js");

const client = new Client({ name: "relay", version: "1" });
client.onerror = (error) => {
  console.error(error);
  process.exitCode = 1;
};
await client.connect(new StdioClientTransport({ command, args, env: process.env }));

for await (const line of createInterface({ input: process.stdin })) {
  const { id, method, params } = JSON.parse(line);
  try {
    console.log(JSON.stringify({ id, result: await client[method](params) }));
  } catch (error) {
    console.log(JSON.stringify({ id, error: error.message }));
  }
}
await client.close();
