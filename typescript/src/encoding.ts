// Writes a caller's values into a request, and refuses those that would change on the way.

import { Refusal } from "./refusal.js";

export type Query = Record<string, string | number | boolean | null | undefined>;

/** Each segment stays one segment, whatever characters it has. */
export function encodePath(segments: readonly (string | number)[]): string {
  const encoded = segments.map(String).map((segment) => {
    // A URL drops or follows these three, and would name another route.
    if (["", ".", ".."].includes(segment)) {
      throw new Refusal("invalid", `"${segment}" can't be a name`, "give the whole name");
    }
    return `/${encodeText(segment)}`;
  });
  return encoded.join("");
}

export function encodeQuery(query: Query = {}): string {
  const given = Object.entries(query).filter(([, value]) => value !== undefined && value !== null);
  const pairs = given.map(([name, value]) => `${encodeText(name)}=${encodeText(String(value))}`);
  return pairs.length > 0 ? `?${pairs.join("&")}` : "";
}

function encodeText(text: string): string {
  if (!text.isWellFormed()) {
    throw new Refusal("invalid", "a name has half of a Unicode character", "cut text between characters");
  }
  return encodeURIComponent(text);
}

/** `JSON.stringify` alone would turn NaN into null, and a Map or a promise into `{}`. */
export function encodeJson(body: unknown): string {
  try {
    return JSON.stringify(body, refuseLossyValue);
  } catch (error) {
    const cause = error instanceof Error ? error.message : String(error);
    const hint = "use plain objects, arrays, text, finite numbers, booleans and null";
    throw new Refusal("invalid", `this can't be sent as JSON: ${cause}`, hint);
  }
}

function refuseLossyValue(_field: string, value: unknown): unknown {
  const kind = Object.prototype.toString.call(value).slice("[object ".length, -1);
  if (!["Object", "Array", "String", "Number", "Boolean", "Null", "Undefined"].includes(kind)) {
    throw new TypeError(`it holds a value of the type ${kind}`);
  }
  if (typeof value === "number" && !Number.isFinite(value)) {
    throw new TypeError(`it holds ${value}`);
  }
  return value;
}

/** A span or a count. NaN would make every comparison false, and so a loop endless or empty. */
export function checkAmount(name: string, value: number): number {
  if (typeof value !== "number" || !(value >= 0)) {
    throw new Refusal("invalid", `\`${name}\` is not a number of 0 or more`, "give one, or leave it out");
  }
  return value;
}
