// What the compiler must accept and refuse in a user's program. Nothing runs this file.

import { type Client, type Draft, type Event, isRefusal } from "osmos";

declare module "osmos" {
  interface TeamBodies {
    rollout: { build: number };
  }
}

/** Compiles only if the value has exactly the type given. */
declare function hasType<Expected>(): <Actual>(
  value: Actual &
    ([Actual, Expected] extends [Expected, Actual] ? (0 extends 1 & Actual ? never : unknown) : never),
) => void;

export async function drafts(client: Client): Promise<void> {
  await client.post({ type: "task.take" });
  await client.post({ type: "claim", body: { any: "field" } });
  await client.post({ type: "rollout", body: { build: 7 } });
  const task = await client.post({ type: "task", body: { title: "Work", tables: ["users"] } });
  hasType<"task">()(task.type);

  // @ts-expect-error: there is no such type.
  await client.post({ type: "mesage", body: { text: "hello" } });
  // @ts-expect-error: only the medium posts this type.
  await client.post({ type: "task.closed", body: { task: 1 } });
  // @ts-expect-error: a message needs a body.
  await client.post({ type: "message" });
  // @ts-expect-error: a task needs a title.
  await client.post({ type: "task", body: { text: "Work" } });
  // @ts-expect-error: there is no such mode.
  await client.post({ type: "intent", body: { action: "restart", mode: "sole" } });
  // @ts-expect-error: a take may have no further fields.
  await client.post({ type: "task.take", body: { number: 1 } });
  // @ts-expect-error: the envelope has no such field.
  await client.post({ type: "message", too: ["bo"], body: { text: "hello" } });
  // @ts-expect-error: the team's own type has a number here.
  await client.post({ type: "rollout", body: { build: "7" } });
  // @ts-expect-error: each draft of an array is checked.
  await client.postAll([{ type: "reply", body: { text: "yes" } }]);
}

export async function anyDraft(client: Client, draft: Draft): Promise<Event> {
  return client.post(draft);
}

export async function events(client: Client, event: Event): Promise<void> {
  if (event.type === "message") hasType<string | undefined>()(event.body.text);
  if (event.type === "rollout") hasType<number | undefined>()(event.body.build);
  if (event.type === "task.reopened") hasType<number | undefined>()(event.body.task);
  if (event.type === "claim") hasType<unknown>()(event.body.evidence);

  for await (const found of client.follow({ type: ["vote", "decision"] })) {
    hasType<"vote" | "decision">()(found.type);
  }
  for await (const found of client.events({ type: ["intent.*", "vote"] })) {
    hasType<"intent.begin" | "intent.release" | "intent.ended" | "vote">()(found.type);
  }
  // @ts-expect-error: there is no such type.
  client.events({ type: "votes" });
}

export async function results(client: Client, error: unknown): Promise<void> {
  hasType<number>()(await client.intent({ about: "host/a", action: "count" }, (hold) => hold.seq));
  if (isRefusal(error, "taken", "conflict")) hasType<"taken" | "conflict">()(error.code);
  // @ts-expect-error: there is no such code.
  isRefusal(error, "stale");
}
