// What a worker's handler gets.

import type { Connection } from "./connection.js";
import type { Event, TaskEvent } from "./events.js";
import type * as api from "./generated.js";
import type { Lease } from "./lease.js";
import { Refusal } from "./refusal.js";

export type Usage = Omit<api.PostedBodies["usage"], "task" | "agent"> & { model?: string };

/** A task that you have taken. */
export interface Task {
  readonly seq: number;
  readonly title: string;
  /** As it was last edited, when you took it. */
  readonly body: TaskEvent["body"];
  readonly event: TaskEvent;
  /** The seq of the take. Send it with any `task.done` that you post yourself. */
  readonly lease: number;
  /** It fires when the task is cancelled, cut off or lost, or when the worker is stopped. */
  readonly signal: AbortSignal;

  /** Throws if you must stop. Call it before each step that can't be undone. */
  check(): void;
  /** Charges what a model call spent to the task. If that passes a cap, `signal` has fired when this returns. */
  report(usage: Usage): Promise<void>;
  /** Submits the artifact that the task asks for, which ends your hold. A task that asks for none needs `name`. */
  submit(content: string | Uint8Array, name?: string): Promise<Event<"artifact.submitted">>;
  /** Ends a review task by approving its version of an artifact. */
  approve(reason?: string): Promise<Event<"artifact.approved">>;
  /** Ends a review task by rejecting its version, which makes a repair task. */
  reject(reason: string): Promise<Event<"artifact.rejected">>;
}

export function makeTask(connection: Connection, event: TaskEvent, lease: Lease): Task {
  const { seq, body } = event;

  function verdict(reason: string | undefined) {
    return { lease: lease.seq, ...(reason === undefined ? {} : { reason }) };
  }

  return {
    seq,
    title: body.title ?? "",
    body,
    event,
    lease: lease.seq,
    signal: lease.signal,

    check: () => lease.check(),

    async report(usage) {
      // What was spent counts even if the task is lost, so the task's signal doesn't stop this.
      await connection.post({ type: "usage", body: { ...usage, task: seq } });
      lease.noteStatus(await connection.status());
    },

    async submit(content, name = body.artifact ?? undefined) {
      if (name === undefined) {
        throw new Refusal(
          "invalid",
          `the task #${seq} asks for no artifact`,
          "give a name after the content",
        );
      }
      const upload = () => connection.submit(name, content, { task: seq, lease: lease.seq });
      lease.check();
      return body.artifact ? lease.endBy(upload) : upload();
    },

    approve: (reason) =>
      lease.endBy(() => connection.post({ type: "artifact.approved", body: verdict(reason) })),
    reject: (reason) =>
      lease.endBy(() => connection.post({ type: "artifact.rejected", body: verdict(reason) })),
  };
}
