import type { ModelFailure } from '../core/model-failure.ts';
import type { Usage } from '../core/usage.ts';
import type { AssistantContent } from './quirks/specification-versions.ts';

/** The most calls of one reply that are run. */
export const MAX_CALLS = 256;

export interface ReplyToolCall {
  /** Unique within the reply. */
  id: string;
  name: string;
  /** Always an object: `{}` when the arguments were empty or unusable. */
  input: unknown;
  /** Set when the call must not run: a sentence that tells the model why. */
  problem?: string;
}

/** A whole model turn. It survives a round trip through JSON unchanged. */
export interface Reply {
  /** What to send back as the assistant's message, with all provider metadata. */
  content: AssistantContent;
  /** The answer, without reasoning and without what the provider marked as commentary. */
  text: string;
  /**
   * The calls that are ours to run, in order, and at most one past `MAX_CALLS`. The provider's own are only in
   * `content`.
   */
  toolCalls: ReplyToolCall[];
  usage: Usage;
  /**
   * Set when the reply has no calls of ours and is still not the end of the model's turn: an output limit cut its text
   * short, or the provider paused while it ran a tool of its own.
   */
  unfinished?: 'length' | 'pause';
  /** With a `length` finish, whose output cap was in force. It is absent when that was the provider's own. */
  cappedBy?: 'budget' | 'user';
}

export type ReplyOutcome = ({ reply: Reply } | { failure: ModelFailure }) & {
  /** The origin that the request went to, such as `http://localhost:11434`, if it went over HTTP. */
  address?: string;
  /** Set on a failure when the model had begun to work, or may have, so that the provider will bill for the request. */
  isBilled?: true;
  /** What the provider package said of the request. Each is one line of bounded length, with credentials removed. */
  warnings?: string[];
};
