// Posting an intent, or its beginning, once holders, humans and halts are out of the way.

import { randomUUID } from "node:crypto";

import type { Connection } from "./connection.js";
import type { Draft, Event } from "./events.js";
import { readPages } from "./log.js";
import { isRefusal, Refusal } from "./refusal.js";
import { now } from "./time.js";
import { LOOK_AGAIN_S, type Wait } from "./waits.js";

/** `stale_view` never waits. It goes to the caller, who has to read. */
export async function postWhenClear<D extends Draft>(
  connection: Connection,
  wait: Wait,
  draft: D,
  wait_s: number,
): Promise<Event<D["type"]>> {
  const deadline = now() + wait_s;
  const keyed = { ...draft, key: randomUUID() };
  /** The questions that the attempts have put to a human. A refusal may not name its question. */
  const questions = new Set<number | undefined>();
  let { head } = await wait.status();

  for (;;) {
    let obstacle: Refusal;
    try {
      return await connection.post(keyed, wait.signal);
    } catch (error) {
      if (!isRefusal(error, "awaiting_human", "conflict", "halted") || now() >= deadline) throw error;
      obstacle = error;
    }
    if (obstacle.code === "awaiting_human") questions.add(obstacle.event);

    // The question that this attempt has put is no news. To try again for it might follow a no at once.
    const after = Math.max(head, obstacle.event ?? 0);
    await wait.first(after, mayClear, Math.min(LOOK_AGAIN_S, deadline - now()));
    const status = await wait.status();

    // After a no, each further attempt would put the same question again.
    if (questions.size > 0) {
      for await (const event of readPages(connection, { after: head, signal: wait.signal })) {
        if (!isNo(event) || !event.to.includes(status.you)) continue;
        if (await answersOneOf(connection, event, questions)) throw rejection(event);
      }
    }
    head = status.head;
  }
}

function mayClear(event: Event): boolean {
  return event.from === "osmos" || ["answer", "intent.release", "resume", "veto"].includes(event.type);
}

export function isNo(event: Event): event is Event<"answer"> {
  return event.type === "answer" && event.body.approve === false;
}

async function answersOneOf(
  connection: Connection,
  answer: Event<"answer">,
  questions: Set<number | undefined>,
): Promise<boolean> {
  const question = answer.body.event;
  if (question === undefined) return false;
  if (questions.has(question)) return true;
  if (!questions.has(undefined)) return false;

  // Only humans may read a question that the refusal did not name, while you may read your own events.
  try {
    await connection.event(question);
    return false;
  } catch (error) {
    if (isRefusal(error, "not_found")) return true;
    throw error;
  }
}

export function rejection(answer: Event<"answer">): Refusal {
  const words = answer.body.text ? `: ${JSON.stringify(answer.body.text)}` : "";
  const detail = `${answer.from} said no, in #${answer.seq}${words}`;
  const refusal = new Refusal("denied", detail, "don't act, and don't ask again");
  refusal.event = answer.seq;
  return refusal;
}
