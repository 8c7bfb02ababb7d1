// Drafts and events, as unions that a check of `type` narrows.

import type * as api from "./generated.js";

/** Add your team's own types to this interface, with `declare module "osmos"`. */
// eslint-disable-next-line @typescript-eslint/no-empty-object-type
export interface TeamBodies {}

/** The server publishes no schemas for these, so the tests compare them with real events. */
interface MediumBodies {
  notice: { kind: string; event: number; text: string };
  escalation: { kind: string; text: string };
  "task.reopened": { task: number; cause: string; text: string };
  "task.closed": { task: number; outcome: api.Outcome; text: string };
  "task.overdue": { task: number; text: string };
  "intent.ended": { intent: number; cause: string; text: string };
  decision: { proposal: number; outcome: string | null; round: number; tally: Record<string, number> };
}

type Fields = Record<string, unknown>;
type DraftBodies = api.PostedBodies & TeamBodies;
type EventBodies = DraftBodies & MediumBodies & Record<api.MediumType, unknown>;

export type DraftType = keyof DraftBodies;
export type EventType = keyof EventBodies;

type DraftBody<T extends DraftType> = T extends api.ClosedType ? DraftBodies[T] : DraftBodies[T] & Fields;

/** A body that needs no field may be left out. */
type WithBody<Body> = Record<never, never> extends Body ? { body?: Body } : { body: Body };

/** What an agent posts. `Draft<"claim">` is a draft of that one type. */
export type Draft<T extends DraftType = DraftType> = T extends DraftType
  ? Omit<api.Draft, "type" | "body"> & { type: T } & WithBody<DraftBody<T>>
  : never;

/** An entry of the log. Any field of its body may be missing, since the gates can hide it from this reader. */
export type Event<T extends EventType = EventType> = T extends EventType
  ? Omit<api.Event, "type" | "body"> & { type: T; body: Partial<EventBodies[T]> & Fields }
  : never;

export type TaskEvent = Event<"task" | "delegate">;

/** One task, open or ended. */
export interface TaskReport extends Omit<api.TaskReport, "event" | "end"> {
  /** While the task is open, this reads as it was last edited. */
  event: TaskEvent;
  /** The event that ended it. */
  end?: Event | null;
}
