// The program of the thread that renews this process's leases.

import { parentPort } from "node:worker_threads";

import { keepRenewing, type RenewalJob } from "./renewals.js";

// Node loads `fetch` at its first use, which would otherwise take its time out of the first lease.
await fetch("data:,");

parentPort?.on("message", (job: RenewalJob) => void keepRenewing(job));
parentPort?.postMessage("ready");
