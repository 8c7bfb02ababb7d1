export { Client } from "./client.js";
export { isRefusal, Refusal } from "./refusal.js";

export type { ClientOptions } from "./address.js";
export type { BriefOptions } from "./briefs.js";
export type { ArtifactOptions, RequestOptions, SubmitOptions } from "./client.js";
export type { Draft, DraftType, Event, EventType, TaskReport, TeamBodies } from "./events.js";
export type { Brief, Code, Status } from "./generated.js";
export type { BeginOptions, Hold, IntentOptions, ReserveOptions } from "./intents.js";
export type { LogOptions } from "./log.js";
export type { Task, Usage } from "./task.js";
export type { Handler, WorkOptions } from "./worker.js";
