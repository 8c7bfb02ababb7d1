// Where the medium is, and who calls it.

import { Refusal } from "./refusal.js";

const USUAL_URL = "http://127.0.0.1:7447";

export interface ClientOptions {
  /** By default OSMOS_URL, or else http://127.0.0.1:7447. */
  url?: string | undefined;
  /** By default OSMOS_SPACE, or else the token's own. */
  space?: string | undefined;
  /** By default OSMOS_TOKEN. */
  token?: string | undefined;
  /** For how long a request is tried again after a passing failure: 30 by default. */
  retry_s?: number | undefined;
}

export interface Address {
  url: string;
  space: string | undefined;
  token: string;
}

/** It never looks for the admin's token, because a helpful agent must not become the human. */
export function findAddress(options: ClientOptions): Address {
  const url = (options.url || process.env.OSMOS_URL || USUAL_URL).trim().replace(/\/+$/, "");
  const space = options.space || process.env.OSMOS_SPACE || undefined;
  const token = (options.token ?? process.env.OSMOS_TOKEN ?? "").trim();

  // Neither value is quoted in an error, since one may have been given in place of the other.
  if (!isPlainHttp(url)) {
    throw new Refusal(
      "invalid",
      "the medium's address is not a plain HTTP URL",
      `write it like ${USUAL_URL}`,
    );
  }
  if (!token) {
    const hint = "pass `token`, or set OSMOS_TOKEN. `osmos token AGENT` makes one";
    throw new Refusal("unauthenticated", "there is no token", hint);
  }
  if (!/^[ -~]+$/.test(token)) {
    throw new Refusal("invalid", "the token can't be sent in a header", "use printable ASCII, on one line");
  }
  return { url, space, token };
}

function isPlainHttp(text: string): boolean {
  if (!URL.canParse(text) || /[?#]/.test(text)) return false;
  const url = new URL(text);
  return ["http:", "https:"].includes(url.protocol) && !url.username && !url.password;
}
