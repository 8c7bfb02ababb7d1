// A space of its own for each test, on one server for each file.

import assert from "node:assert/strict";
import { randomUUID } from "node:crypto";
import { once } from "node:events";
import { after } from "node:test";
import { setTimeout as delay } from "node:timers/promises";

import {
  Client,
  type ClientOptions,
  type Code,
  type Draft,
  type Event,
  type EventType,
  Refusal,
} from "osmos";

import { ADMIN_TOKEN, Server } from "./server.ts";

/** .ci/typescript sets these. */
export function setting(name: "OSMOS" | "CHECKOUT" | "PYTHON"): string {
  return process.env[name] ?? assert.fail(`${name} is not set. Run the tests with .ci/typescript.`);
}

export const server = new Server(setting("OSMOS"));
await server.start();
after(() => server.remove());
// The runner ends a file that is past its time with this signal.
process.once("SIGTERM", () => void server.remove().finally(() => process.exit(1)));

export type Team = Awaited<ReturnType<typeof newTeam>>;

/** The scripted agents ana and bo, and the human admin. `rules` are lines of a team file. */
export async function newTeam(rules = 'preset = "open"') {
  const space = `s-${randomUUID().slice(0, 8)}`;
  await server.call("PUT", `spaces/${space}`, `agents.ana = {}\nagents.bo = {}\n${rules}`);

  async function makeToken(agent: string): Promise<string> {
    const made = (await server.call("POST", `spaces/${space}/agents/${agent}/tokens`)) as { token: string };
    return made.token;
  }
  const tokens = { ana: await makeToken("ana"), bo: await makeToken("bo"), admin: ADMIN_TOKEN };

  function client(name: keyof typeof tokens, options: ClientOptions = {}): Client {
    return new Client({ url: server.url, space, token: tokens[name], ...options });
  }

  return {
    space,
    tokens,
    client,
    ana: client("ana"),
    bo: client("bo"),
    admin: client("admin"),

    /** The environment of another process that is this agent. */
    env: (name: keyof typeof tokens) => ({ OSMOS_URL: server.url, OSMOS_TOKEN: tokens[name] }),

    /** ana posts a task. This gives its number. */
    async addTask(body: Partial<Draft<"task">["body"]> = {}): Promise<number> {
      const task = await client("ana").post({ type: "task", body: { title: "Work", ...body } });
      return task.seq;
    },

    /** The events of one type so far. */
    async log<T extends EventType>(type: T): Promise<Event<T>[]> {
      const events = await collect(client("admin").events());
      return events.filter((event): event is Event<T> => event.type === type);
    },

    /** Waits until the log has an event of this type. */
    async first<T extends EventType>(
      type: T,
      wanted: (event: Event<T>) => boolean = () => true,
    ): Promise<Event<T>> {
      for await (const event of client("admin").follow()) {
        if (event.type === type && wanted(event as Event<T>)) return event as Event<T>;
      }
      assert.fail("the stream has ended");
    },
  };
}

export async function collect<T>(items: AsyncIterable<T>): Promise<T[]> {
  const all: T[] = [];
  for await (const item of items) all.push(item);
  return all;
}

export async function next<T>(items: AsyncGenerator<T, void>): Promise<T> {
  const { value } = await items.next();
  return value ?? assert.fail("there are no more");
}

/** The refusal that this call must end in. */
export async function refused(code: Code, call: Promise<unknown>): Promise<Refusal> {
  const error = await call.then(
    () => assert.fail(`it was not refused with ${code}`),
    (error: unknown) => error,
  );
  if (!(error instanceof Refusal)) throw error;
  assert.equal(error.code, code, error.message);
  return error;
}

export async function fired(signal: AbortSignal): Promise<void> {
  if (!signal.aborted) await once(signal, "abort");
}

export async function until(condition: () => boolean | Promise<boolean>): Promise<void> {
  while (!(await condition())) await delay(20);
}

/** Blocks the event loop, as `execSync` does. */
export function block(seconds: number): void {
  Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, seconds * 1000);
}
