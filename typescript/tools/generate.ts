// Writes src/generated.ts from the schemas that a real server publishes. With --check it only compares.
// OSMOS names the binary, which is target/debug/osmos by default.

import { readFileSync, writeFileSync } from "node:fs";
import { resolve } from "node:path";
import { fileURLToPath } from "node:url";

import { format, resolveConfig } from "prettier";

import { Server } from "../test/server.ts";
import { comment, type Schema, TypeWriter } from "./type-writer.ts";

const CHECKOUT = fileURLToPath(new URL("../..", import.meta.url));
const OUTPUT = resolve(CHECKOUT, "typescript/src/generated.ts");
const COMMAND = "`npm run generate` in typescript/";

/** The schemas that the package uses. Those that they refer to follow. */
const USED = ["Draft", "Event", "Page", "Refusal", "Brief", "BriefRequest", "Status", "TaskReport"];

interface OpenApi {
  components: { schemas: Record<string, Schema> };
}

async function readSchemas(binary: string) {
  const server = new Server(binary);
  try {
    await server.start();
    await server.call("PUT", "spaces/types", 'preset = "open"');
    const api = (await server.call("GET", "openapi.json")) as OpenApi;
    const posted = (await server.call("GET", "spaces/types/types")) as { types: Record<string, Schema> };
    return { components: api.components.schemas, bodies: posted.types };
  } finally {
    await server.remove();
  }
}

/** No route lists the medium's own types. .ci/promises checks this record of them against the server. */
function readMediumTypes(): string[] {
  const record = readFileSync(resolve(CHECKOUT, "tests/promises/surface/event-types.txt"), "utf8");
  return record.match(/^\S+(?= is from the medium$)/gm) ?? [];
}

function writeBodies(writer: TypeWriter, bodies: Record<string, Schema>): string {
  const firstWithBody = new Map<string, string>();
  const members = Object.entries(bodies).map(([type, schema]) => {
    const name = JSON.stringify(type);
    const body = writer.type(schema);
    const twin = firstWithBody.get(body);
    // Only a body with comments is long enough to be worth a reference.
    if (!twin && body.includes("/**")) firstWithBody.set(body, name);
    return `${comment(schema)}${name}: ${twin ? `PostedBodies[${twin}]` : body};`;
  });
  return `export interface PostedBodies {\n${members.join("\n")}\n}`;
}

const { components, bodies } = await readSchemas(process.env.OSMOS ?? `${CHECKOUT}/target/debug/osmos`);
const writer = new TypeWriter(components);
const closed = Object.keys(bodies).filter((type) => bodies[type]?.additionalProperties === false);
const parts = [
  `// Written from the server's schemas by ${COMMAND}. Don't edit it.`,
  `/** The body of each built-in type that an agent may post. */\n${writeBodies(writer, bodies)}`,
  `/** The types whose bodies may have no further fields. */`,
  `export type ClosedType = ${writer.type({ enum: closed })};`,
  `/** The types that only the medium posts. */`,
  `export type MediumType = ${writer.type({ enum: readMediumTypes() })};`,
  ...writer.declarations(USED),
];
const source = parts.join("\n\n").replaceAll("*/\n\n", "*/\n");
const text = await format(source, { ...(await resolveConfig(OUTPUT)), filepath: OUTPUT });

if (!process.argv.includes("--check")) {
  writeFileSync(OUTPUT, text);
} else if (text !== readFileSync(OUTPUT, "utf8")) {
  console.error("error: typescript/src/generated.ts differs from the server's schemas");
  console.error(`  hint: run ${COMMAND}, or .ci/typescript --generate, and commit the file`);
  process.exitCode = 1;
}
