import { callScope, type CallScope } from '../agent/call-scope.ts';
import { clip, rootMessage } from '../core/text.ts';
import { copyAsJson } from './json-copy.ts';
import { knownSecrets, type Secret } from './known-secrets.ts';
import { replaceShapes } from './secret-shapes.ts';

const REDACTED = '[redacted]';
const MAX_MESSAGE_LENGTH = 1000;

/** Called for each secret that is removed, with where it came from and never with its value. */
type OnRemoved = (source: string) => void;

/** Removes the secrets that this process knows, and those that can be recognised by their form. */
export function redact(text: string, onRemoved?: OnRemoved): string {
  return redactor(onRemoved)(text);
}

/** An error's message as it may be stored: that of its root cause, with no secrets, and of bounded length. */
export function redactedMessage(error: unknown): string {
  return clip(redact(rootMessage(error)), MAX_MESSAGE_LENGTH);
}

/** Does what `redact` does to a file's content, and leaves its other bytes as they are. */
export function redactBytes(bytes: Uint8Array, onRemoved?: OnRemoved): Uint8Array {
  const text = Buffer.from(bytes.buffer, bytes.byteOffset, bytes.length).toString('latin1');
  return Buffer.from(redact(text, onRemoved), 'latin1');
}

/**
 * Copies a value as JSON, with each name and value in it well-formed and free of secrets. Redacting JSON's text could
 * break it. Throws as `copyAsJson` does.
 */
export function redactJson(value: unknown, onRemoved?: OnRemoved): unknown {
  return copyAsJson(value, redactor(onRemoved));
}

const removedByCall = new WeakMap<CallScope, Set<string>>();

/**
 * The sources of the secrets that were removed from the output of the tool call in progress. The MCP and search tools
 * remove secrets before their output reaches the activity, which would otherwise find nothing to warn of.
 */
export function removedFromOutput(): Set<string> {
  const scope = callScope.getStore();
  const removed = (scope && removedByCall.get(scope)) ?? new Set();
  if (scope) removedByCall.set(scope, removed);
  return removed;
}

/** The `onRemoved` for text that is part of a tool's output. */
export function noteRemovedFromOutput(source: string): void {
  removedFromOutput().add(source);
}

/** `field` is the name that the text has in an object, if it has one. */
function redactor(onRemoved: OnRemoved = () => {}): (text: string, field?: string) => string {
  const { secrets, exempt } = knownSecrets();
  // Longest first, so that a secret which contains another goes whole.
  const spelled = secrets.flatMap(spellings).sort((a, b) => b.value.length - a.value.length);
  const remove = (source: string): string => (onRemoved(source), REDACTED);

  return (given, field) => {
    let text = given;
    for (const secret of spelled) {
      const { value, source, isWeak } = secret;
      if (!text.includes(value)) continue;
      if (!isWeak) text = text.replaceAll(value, remove(source));
      else if (text === value && field && endsInLabel(`${field}=`, source)) text = remove(source);
      else text = text.replaceAll(value, (_, at: number) => (isPasswordAt(text, at, secret) ? remove(source) : value));
    }
    return replaceShapes(text, (secret, kind) => (exempt.has(secret) ? secret : remove(kind)));
  };
}

/**
 * The forms in which a secret may appear: as it is, escaped for JSON or a URL, and as `redactBytes` reads its UTF-8.
 */
function spellings(secret: Secret): Secret[] {
  const { value } = secret;
  const forms = [
    value,
    JSON.stringify(value).slice(1, -1),
    encodeURIComponent(value.toWellFormed()),
    Buffer.from(value).toString('latin1'),
  ];
  return [...new Set(forms)].map((form) => ({ ...secret, value: form }));
}

const LABEL_REACH = 160;

/** Whether a weak secret stands in a URL's login or after a label, where it is a password and not a word. */
function isPasswordAt(text: string, at: number, { value, source }: Secret): boolean {
  const next = text.charAt(at + value.length);
  if (/\w/.test(next)) return false;
  const before = text.slice(Math.max(0, at - LABEL_REACH), at);
  return (next === '@' && before.endsWith(':')) || endsInLabel(before, source);
}

const AFTER_LABEL = /(?:\\?["'])?(?: ?[=:] ?| is )(?:\\?["'{])?$/;

/** Whether `text` ends as `Password=`, `"pwd": "` and `NAME=` do, where `NAME` is the secret's variable. */
function endsInLabel(text: string, variable: string): boolean {
  const at = text.search(AFTER_LABEL);
  if (at === -1) return text.endsWith('--password ');
  const label = text.slice(0, at);
  return label.endsWith(variable) || /(?:password|passwd|passphrase|pwd|[\W_]pass|^pass)$/i.test(label);
}
