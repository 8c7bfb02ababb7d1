// Waiting for the event that settles a task, a question or a proposal.

import type { Connection } from "./connection.js";
import type { Event } from "./events.js";
import { Refusal } from "./refusal.js";
import { LOOK_AGAIN_S, type Wait } from "./waits.js";

export async function outcome(connection: Connection, wait: Wait, seq: number): Promise<Event> {
  const asked = await connection.event(seq, wait.signal);
  if (asked.type === "task" || asked.type === "delegate") return endOfTask(connection, wait, seq);

  const settles = settlerOf(asked);
  for (;;) {
    const event = await wait.first(seq, settles, Infinity);
    if (event) return event;
  }
}

/** The medium is asked, since not every `task.fail` in the log ends its task. */
async function endOfTask(connection: Connection, wait: Wait, seq: number): Promise<Event> {
  for (;;) {
    // The head is read first, so that an end which lands just after the report still ends the wait.
    const { head } = await wait.status();
    const report = await connection.task(seq, wait.signal);
    if (report.end) return report.end;
    if (!report.open) {
      const detail = `the task #${seq} has ended, by an event that you may not read`;
      throw new Refusal("denied", detail, "`task` gives what you may know of its outcome");
    }
    await wait.first(head, (event) => event.body.task === seq, LOOK_AGAIN_S);
  }
}

function settlerOf(asked: Event): (event: Event) => boolean {
  if (asked.type === "proposal") {
    return (event) => event.type === "decision" && event.body.proposal === asked.seq;
  }
  // An agent's reply never stands in for a human's answer.
  if (asked.needs_human) {
    return (event) => event.type === "answer" && event.body.event === asked.seq;
  }
  if (asked.type === "request") {
    return (event) => isResponse(event) && event.body.event === asked.seq;
  }
  const hint = "pass a task, a delegation, a request, a proposal or anything with `needs_human`";
  throw new Refusal("invalid", `#${asked.seq} has no outcome to wait for`, hint);
}

function isResponse(event: Event): boolean {
  if (event.type === "notice") return event.body.kind === "no_reply";
  return event.type === "reply" || event.type === "answer";
}
