// Reading the log, in pages or as a stream.

import type { Connection, Stoppable } from "./connection.js";
import type { Query } from "./encoding.js";
import type { Event, EventType } from "./events.js";
import type * as api from "./generated.js";
import { hasType, send, toFailure, wrongReply } from "./http.js";
import { readRefusal, Refusal } from "./refusal.js";
import { Failure, Retries } from "./retries.js";
import { Scope } from "./time.js";

const PAGE_EVENTS = 1000;
/** A stream carries something every 15 seconds, so a longer silence is a dead connection. */
const SILENCE_S = 45;

/** A type, or a prefix such as `task*`. */
export type TypeFilter = EventType | `${string}*`;

/** The events that pass a filter. */
export type Matching<T extends TypeFilter> = Event<
  T extends `${infer Prefix}*` ? Extract<EventType, `${Prefix}${string}`> : T
>;

/** Which events to read. An event must pass every filter that is given. */
export interface LogOptions<T extends TypeFilter = TypeFilter> extends Stoppable {
  /** Start after this seq. By default, at the start of the log. */
  after?: number | undefined;
  type?: T | readonly T[] | undefined;
  /** The sender. */
  from?: string | undefined;
  room?: string | undefined;
  /** A resource, such as `host/db-7`, with what is above and beneath it. */
  about?: string | undefined;
}

export async function* readPages(connection: Connection, options: LogOptions): AsyncGenerator<Event, void> {
  let after = options.after ?? 0;
  for (;;) {
    const query = { ...filtersOf(options), after, limit: PAGE_EVENTS };
    const page = await connection.call<api.Page>("GET", ["events"], { query, signal: options.signal });
    for (const event of page.events) {
      options.signal?.throwIfAborted();
      yield event as Event;
    }
    if (page.next <= after) return;
    after = page.next;
  }
}

/** A stream that is cut resumes after the last whole event, so there is no gap and no repeat. */
export async function* follow(connection: Connection, options: LogOptions): AsyncGenerator<Event, never> {
  const { signal } = options;
  const retries = new Retries(connection.retry_s);
  let after = options.after ?? 0;
  for (;;) {
    const target = await connection.target(["events"], { query: { ...filtersOf(options), after }, signal });
    try {
      // The medium writes each frame's data on one line, so the lines are all that there is to parse.
      for await (const line of streamLines(connection, target, signal)) {
        // A comment shows that the stream is alive.
        if (line.startsWith(":")) retries.reset();
        if (!line.startsWith("data:")) continue;

        const event = readFrame(line.slice("data:".length));
        signal?.throwIfAborted();
        after = event.seq;
        yield event;
      }
    } catch (error) {
      signal?.throwIfAborted();
      await retries.pause(toFailure(connection.address, error), signal);
    }
  }
}

/** The whole lines of one connection. It ends only by throwing, and drops a line that was cut. */
async function* streamLines({ address }: Connection, target: string, signal: AbortSignal | undefined) {
  const scope = new Scope(signal);
  try {
    scope.limit(SILENCE_S);
    const request = { method: "GET", target, headers: { accept: "text/event-stream" } };
    const response = await send(address, request, scope.signal);
    if (!response.body || !hasType(response, "text/event-stream")) throw wrongReply(address, "a stream");

    const decoder = new TextDecoder();
    let rest = "";
    for await (const chunk of response.body as AsyncIterable<Uint8Array>) {
      // The time that the reader spends on an event is no silence of the server's.
      scope.lift();
      const lines = decoder.decode(chunk, { stream: true }).split("\n");
      lines[0] = rest + lines[0];
      rest = lines.pop() ?? "";
      yield* lines;
      scope.limit(SILENCE_S);
    }
    throw new Error("the stream has ended");
  } finally {
    scope.abort(new Error("the stream is closed"));
    scope.close();
  }
}

/** A frame has an event, or the refusal that ends the stream. */
function readFrame(json: string): Event {
  const sent = JSON.parse(json) as object;
  if ("seq" in sent) return sent as Event;

  const refusal = readRefusal(json);
  if (!refusal) throw new Error("a frame of the stream is not an event");
  throw new Failure(refusal, refusal.code === "unavailable" ? "always" : "never");
}

function filtersOf({ type, from, room, about }: LogOptions): Query {
  const types = type === undefined ? undefined : [type].flat();
  if (types?.length === 0) {
    throw new Refusal("invalid", "`type` is an empty list", "name a type, or leave it out to read them all");
  }
  return { type: types?.join(","), from, room, about };
}
