// Providers agree on neither statuses nor codes, so errors are told apart by their words. Each pattern is matched,
// ignoring case, against the names, codes, messages and bodies of an error and its causes.

export const CONTEXT_OVERFLOW = anyOf(
  /context[_ ](?:length|window|size|limit)[_ ](?:(?:has been|is|was) )?(?:exceed|overflow)/, // OpenAI, llama.cpp, MiniMax
  /(?:exceed(?:s|ed|ing)?|(?:greater|longer|larger) than|overflows)[_ ][^.\n]{0,40}context[_ ](?:length|window|size|limit)/, // Ollama, LM Studio, Together
  /maximum context length|maximum model length|context length (?:is|of) only|context overflow/, // OpenAI, vLLM, Mistral, LM Studio
  /(?:prompt|input)[_ ](?:is[_ ])?too[_ ]long|request_too_large/, // Anthropic, Bedrock, Ollama
  /(?:input|prompt) token count.{0,40}exceeds the (?:maximum|limit)/, // Gemini, GitHub Copilot
  /maximum prompt length|reduce the length of the messages/, // xAI, Groq, Cerebras
  /exceeded model token limit|range of input length|prompt exceeds max length/, // Kimi, Alibaba, Z.ai
  /maximum allowed (?:input )?length|tokens \+ `max_new_tokens` must be|too many (?:input )?tokens:/, // SGLang, TGI, Cohere
);

/** One request is larger than the account's whole allowance for a minute, so that no wait makes room for it. */
export const LARGER_THAN_RATE_LIMIT = anyOf(/request too large/); // OpenAI, Groq

/** The numbers in "Limit 30000, Requested 35000" and "context length is 8192 tokens. However, you requested 9000". */
export const TOKEN_LIMIT = /(?:context length (?:is|of)|\blimit:?) (\d+)/i;
export const TOKENS_REQUESTED = /requested:? (?:about |a total of )?(\d+)/i;

export const NAMES_OUTPUT_CAP = anyOf(
  /max_?(?:completion_?|output_?|new_?)?tokens/, // OpenAI, Groq, Anthropic, Gemini, DeepSeek
  /(?:in|for) the (?:completion|output)|maximum tokens you requested|max(?:imum)? output tokens/, // vLLM, OpenRouter, Bedrock
);

// Not "quota" or "billing" alone: the ordinary rate limits of Gemini, OpenAI and Groq use both words.
export const OUT_OF_CREDIT = anyOf(
  /insufficient[_ ](?:quota|balance|credits?|funds)|exceeded_current_quota|payment[_ ]required|out of credits/,
  /billing_(?:error|hard_limit|not_active)|credit balance|credits are depleted|spend(?:ing)?[_ ](?:limit|cap)/,
  /monthly (?:\w+ )?(?:limit|quota)|budget has been exceeded|account.{0,60}(?:suspended|deactivated)/,
  /"quotaId": ?"\w*PerDay|free-models-per-day|\blimit: 0\b/, // Gemini, OpenRouter
);

/** The codes of a refusal, for an error inside a stream, which has no status. */
export const REFUSED_REQUEST = anyOf(
  /invalid_(?:request|prompt|api_key|argument)|bad_?request|(?:authentication|permission|not_found)_error/,
  /permission_denied|unauthenticated|unauthorized|content_(?:filter|policy)|(?:validation|accessDenied)Exception/,
);

/** Faults of the set-up that come with a 5xx status or as a failed connection, and so look like outages. */
export const MISCONFIGURED = anyOf(
  /(?:invalid|incorrect)[_ ](?:x-)?api[_ -]key|api key (?:is )?not valid/,
  /model_not_found|(?:unknown|no such) model|\bmodel\b[^\n]{0,80}(?:not found|does not exist)/,
  /requires --jinja|does not support tools|roles must alternate|jinja (?:exception|template)/, // llama.cpp, Ollama, LM Studio
  /does not match the HTTP\/1\.1 protocol|redirect count exceeded|unknown scheme/, // fetch
);

/** The server could not read the call that its model wrote. */
export const GARBLED_CALL = anyOf(
  /tool_use_failed|output_parse_failed|failed to call a function|tool call validation failed|model called a tool/, // Groq
  /(?:error parsing|failed to parse) tool call/, // Ollama, llama.cpp
  /invalid sequence as part of ToolUse/, // Bedrock
  /expected 'function\.name' to be a string/, // The AI SDK, of a call that has no name
);

export const REFUSED_TOOL_CHOICE = anyOf(/tool[_ ]?choice|does not support tools/);

export const REFUSED_TEXT_AFTER_RESULTS = anyOf(
  /\buser\b.{0,60}\b(?:after|follow(?:s|ing)?)\b.{0,40}\btool/, // Mistral
  /\btool\b.{0,60}must be followed by|\bafter\b.{0,20}\btool\b.{0,60}\bassistant\b|expected last role/,
  /(?:must|should) alternate|alternating.{0,30}roles|invalid.message.order/, // Chat templates, Perplexity
  /without a corresponding `?\w+_tool_result|only.{0,20}tool_result|server[_ ]tool.{0,80}(?:pending|unresolved)/, // Anthropic
  /conversation blocks and tool result blocks/, // Bedrock
);

// Not the field's name alone: DeepSeek and Kimi name it too, when it is missing.
export const REFUSED_REASONING = anyOf(
  /reasoning(?:_content|\\?['"`]).{0,80}(?:unsupported|not (?:supported|permitted|allowed|expected)|unexpected)/, // Groq, Cerebras, Mistral
  /(?:unsupported|unknown|unrecognized|unexpected|extra|additional).{0,100}reasoning_content/, // Fireworks, proxies
  /invalid `?signature`? in `?thinking|invalid_encrypted_content/, // Anthropic and OpenAI, of another account's reasoning
);

export const NO_CONNECTION = anyOf(
  /\bE(?:CONNREFUSED|NOTFOUND|AI_AGAIN|AI_FAIL|ADDRNOTAVAIL|(?:HOST|NET)(?:UNREACH|DOWN))\b/,
  /UND_ERR_CONNECT_TIMEOUT|connect ETIMEDOUT|bad port/,
  /\bERR_(?:TLS|SSL)_|\bCERT_|_CERT\b|certificate|before secure TLS connection/,
);

export const CONNECTION_LOST = anyOf(
  /\bE(?:CONN[A-Z]+|TIMEDOUT|PIPE)\b|UND_ERR_(?:SOCKET|\w+_TIMEOUT|RES_CONTENT_LENGTH_MISMATCH)|ERR_HTTP2_/,
  /fetch failed|failed to fetch|network error|socket hang up|\bterminated\b|premature close|TimeoutError|AbortError/,
);

function anyOf(...patterns: RegExp[]): RegExp {
  return new RegExp(patterns.map((pattern) => pattern.source).join('|'), 'i');
}
