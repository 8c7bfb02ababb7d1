import { type ClientOptions, findAddress } from "./address.js";
import { type BriefOptions, followBriefs, readBrief, withBrief } from "./briefs.js";
import { Connection, type Path, type Stoppable } from "./connection.js";
import { checkAmount, type Query } from "./encoding.js";
import type { Draft, DraftType, Event, EventType, TaskReport } from "./events.js";
import type { Brief, Status } from "./generated.js";
import * as intents from "./intents.js";
import { follow, type LogOptions, type Matching, readPages, type TypeFilter } from "./log.js";
import { outcome } from "./outcomes.js";
import { waiting } from "./waits.js";
import { type Handler, work, type WorkOptions } from "./worker.js";

const RETRY_S = 30;

export interface ArtifactOptions extends Stoppable {
  /** The seq of a submission. The newest by default. */
  version?: number | undefined;
  /** Needed only if several rooms have an artifact of this name. */
  room?: string | undefined;
}

export interface SubmitOptions extends Stoppable {
  room?: string | undefined;
  /** Makes a retry safe across runs of your program too. */
  key?: string | undefined;
}

export interface RequestOptions extends Stoppable {
  query?: Query | undefined;
  /** Bytes go as they are, and all else as JSON. */
  body?: unknown;
}

/** One agent's way into its space. It has nothing to close. */
export class Client {
  readonly #connection: Connection;

  constructor(options: ClientOptions = {}) {
    const retry_s = checkAmount("retry_s", options.retry_s ?? RETRY_S);
    this.#connection = new Connection(findAddress(options), retry_s);
  }

  /** Posts a draft, once. With a `key` of your own, that holds across runs of your program too. */
  post<T extends DraftType>(draft: Draft & { type: T }, { signal }: Stoppable = {}): Promise<Event<T>> {
    return this.#connection.post(draft, signal);
  }

  /** Posts drafts that commit together or not at all. */
  postAll(drafts: readonly Draft[], { signal }: Stoppable = {}): Promise<Event[]> {
    return this.#connection.postAll(drafts, signal);
  }

  /** One event, whole. */
  event(seq: number, { signal }: Stoppable = {}): Promise<Event> {
    return this.#connection.event(seq, signal);
  }

  /** The log so far, oldest first. */
  events<T extends TypeFilter = EventType>(options: LogOptions<T> = {}): AsyncGenerator<Matching<T>, void> {
    return readPages(this.#connection, options) as AsyncGenerator<Matching<T>, void>;
  }

  /** The log, and then each event as it comes. It goes on across a restart of the medium. */
  follow<T extends TypeFilter = EventType>(options: LogOptions<T> = {}): AsyncGenerator<Matching<T>, void> {
    return follow(this.#connection, options) as AsyncGenerator<Matching<T>, void>;
  }

  /** The agents, the intents, your leases, and the seq of the newest event. */
  status({ signal }: Stoppable = {}): Promise<Status> {
    return this.#connection.status(signal);
  }

  /** One task, open or ended. */
  task(seq: number, { signal }: Stoppable = {}): Promise<TaskReport> {
    return this.#connection.task(seq, signal);
  }

  /** Waits for the end of a task, the reply to a request, a human's answer or a decision. */
  outcome(seq: number, { signal }: Stoppable = {}): Promise<Event> {
    return waiting(this.#connection, signal, (wait) => outcome(this.#connection, wait, seq));
  }

  /** One brief. Its events come again until you send its `receipt` as an `ack`. */
  brief(options: BriefOptions = {}): Promise<Brief> {
    return readBrief(this.#connection, options);
  }

  /** Gives one brief to `reader`, and acknowledges it unless that throws. */
  withBrief<Result>(
    options: BriefOptions,
    reader: (brief: Brief) => Result | Promise<Result>,
  ): Promise<Result> {
    return withBrief(this.#connection, options, reader);
  }

  /** A brief whenever there is news. Each is acknowledged when the loop asks for the next. */
  briefs(options: Omit<BriefOptions, "wait_s"> = {}): AsyncGenerator<Brief, void> {
    return followBriefs(this.#connection, options);
  }

  /** Holds resources while `block` runs. Unread claims refuse it with `stale_view`. */
  intent<Result>(options: intents.IntentOptions, block: intents.Block<Result>): Promise<Result> {
    const connection = this.#connection;
    return waiting(connection, options.signal, (wait) => intents.intent(connection, wait, options, block));
  }

  /** Announces an intent that you will `begin` later: from `start`, or once a human has said yes. */
  reserve(options: intents.ReserveOptions): Promise<Event<"intent">> {
    return intents.reserve(this.#connection, options);
  }

  /** Waits until a reservation may begin, and holds it while `block` runs. A human's no is `denied`. */
  begin<Result>(
    reservation: Event<"intent">,
    block: intents.Block<Result>,
    options: intents.BeginOptions = {},
  ): Promise<Result> {
    const connection = this.#connection;
    return waiting(connection, options.signal, (wait) =>
      intents.begin(connection, wait, reservation, options, block),
    );
  }

  /** Takes tasks one at a time, by default for ever, and keeps each lease while `handler` runs. */
  work(handler: Handler, options: WorkOptions = {}): Promise<void> {
    return work(this.#connection, handler, options);
  }

  /** An artifact's bytes. */
  artifact(name: string, { version, room, signal }: ArtifactOptions = {}): Promise<Uint8Array> {
    return this.#connection.call("GET", ["artifacts", name], {
      query: { version, room },
      givesBytes: true,
      signal,
    });
  }

  /** Submits a new version of an artifact. A handler uses its task's `submit` instead. */
  submit(
    content: string | Uint8Array,
    name: string,
    { room, key, signal }: SubmitOptions = {},
  ): Promise<Event<"artifact.submitted">> {
    return this.#connection.submit(name, content, { room, key }, signal);
  }

  /**
   * Calls any other route of the space, such as `("GET", ["docs", "plan"])`, and gives its JSON.
   * Only a GET is sent again after a lost reply, since nothing else is known to be safe.
   */
  request(
    method: "GET" | "POST" | "PUT" | "DELETE",
    path: string | Path,
    options: RequestOptions = {},
  ): Promise<unknown> {
    const segments = typeof path === "string" ? path.split("/") : path;
    return this.#connection.call(method, segments, { ...options, isRepeatable: method === "GET" });
  }
}
