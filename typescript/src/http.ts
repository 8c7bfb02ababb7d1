// One attempt at a request, and what its failure means.

import type { Address } from "./address.js";
import { readRefusal, Refusal } from "./refusal.js";
import { Failure } from "./retries.js";

/** After these errors, the medium can't have seen the request. */
const NEVER_CONNECTED = ["ECONNREFUSED", "ENOTFOUND", "EAI_AGAIN", "UND_ERR_CONNECT_TIMEOUT"];
/** No real token is shorter, and a shorter text might be a word of the message. */
const SHORTEST_TOKEN = 16;

export interface HttpRequest {
  method: string;
  /** All that follows the medium's address, encoded. */
  target: string;
  headers?: Record<string, string>;
  body?: string | Uint8Array | undefined;
}

/** Gives a successful response, whose body is still to be read. For any other, it throws a `Failure`. */
export async function send(address: Address, request: HttpRequest, signal: AbortSignal): Promise<Response> {
  const response = await fetch(address.url + request.target, {
    method: request.method,
    headers: { ...request.headers, authorization: `Bearer ${address.token}` },
    body: request.body ?? null,
    // To follow a redirect would turn a post into a read, or send its body elsewhere.
    redirect: "manual",
    signal,
  });
  if (response.ok) return response;

  const text = withoutToken(address, await response.text());
  const refusal = hasType(response, "application/problem+json") ? readRefusal(text) : undefined;
  throw Failure.ofResponse(
    response,
    refusal ?? noAnswer(address, `something else answered ${response.status}`),
  );
}

/** Whatever an attempt has thrown, as a `Failure`. */
export function toFailure(address: Address, error: unknown): Failure {
  if (error instanceof Failure) return error;

  // `fetch` says only "fetch failed", and keeps the system's error as the cause.
  const { message, code = "" } = ((error as Error).cause ?? error) as NodeJS.ErrnoException;
  const retry = NEVER_CONNECTED.includes(code) ? "always" : "if_repeatable";
  return new Failure(noAnswer(address, message || code), retry);
}

/** A success that the medium would not have sent. */
export function wrongReply(address: Address, expected: string): Failure {
  return new Failure(noAnswer(address, `the reply is not ${expected}`), "never");
}

export function hasType(response: Response, type: string): boolean {
  return response.headers.get("content-type")?.startsWith(type) ?? false;
}

export function withoutToken({ token }: Address, text: string): string {
  return token.length < SHORTEST_TOKEN ? text : text.replaceAll(token, "[token]");
}

function noAnswer(address: Address, cause: string): Refusal {
  const detail = withoutToken(address, `the medium at ${address.url} gave no answer: ${cause}`);
  return new Refusal(
    "unavailable",
    detail,
    "check that `osmos serve` runs there, or give another `url` or OSMOS_URL",
  );
}
