// Secrets that are recognised by their form, in text that Timebox knows nothing else about. Every pattern begins with a
// literal and repeats a bounded number of times, so a search takes linear time.

/**
 * The forms of well-known keys. Secretlint has rules like these, but it needs Node 22 and is asynchronous, while
 * `redact` has to be synchronous.
 */
const KEY_SHAPES: Record<string, RegExp> = {
  'an Anthropic key': /sk-ant-[a-z]{2,8}\d\d-[\w-]{32,256}/,
  'an OpenAI key': /sk-(?:proj|svcacct|admin)-[\w-]{40,256}|sk-[A-Za-z\d]{48}\b/,
  'an OpenRouter key': /sk-or-v1-[\da-f]{64}/,
  'a Google key': /AIza[\w-]{35}(?![\w+/=-])/,
  'a Groq key': /gsk_[A-Za-z\d]{52}/,
  'a Hugging Face token': /hf_[A-Za-z]{34}\b/,
  'an AWS access key id': /(?:AKIA|ASIA)[A-Z2-7]{16}\b/,
  'a Stripe key': /[sr]k_(?:live|test)_[A-Za-z\d]{12,256}|whsec_[A-Za-z\d]{24,256}/,
  'a GitHub token': /gh[pousr]_[A-Za-z\d]{36,256}|github_pat_\w{60,256}/,
  'a GitLab token': /glpat-[\w-]{20,256}/,
  'an npm token': /npm_[A-Za-z\d]{36}\b/,
  'a Slack token': /(?:xox[abeprs]|xapp)-\d[A-Za-z\d-]{16,256}/,
  'a SendGrid key': /SG\.[\w-]{22}\.[\w-]{43}/,
  // The body may have its line breaks escaped, as in a service account's JSON.
  'a private key': /-----BEGIN [A-Z ]{0,16}PRIVATE KEY-----[\w+/=\s\\]{48,16384}-----END [A-Z ]{0,16}PRIVATE KEY-----/,
};
const KEY = new RegExp(
  Object.values(KEY_SHAPES)
    .map(({ source }) => source)
    .join('|'),
  'g',
);
/** A key does not begin in the middle of a word, but it may follow an escape such as `\n` or `%20`. */
const WORD_START = /(?:^|[^A-Za-z\d]|\\[nrt]|%[\dA-F]{2})$/;
const EXAMPLE_KEY = /EXAMPLE|x{8}|X{8}/;

/**
 * A password in a URL. One that is the same as the user name is left, since the name gives it away and is often an
 * ordinary word.
 */
const URL_PASSWORD = /(:\/\/([^\s:/@"\\]{0,128}):)(?!\2@)([^\s/"\\?#]{1,256})(?=@)/g;
const FIELD_PASSWORD =
  /((?:password|pwd|accountkey|sharedaccesskey)=)('[^'\n]{1,256}'|"[^";\n]{1,256}"(?=;|$)|[^;"'\\\n]{1,256}(?=;)|[^;\s"'\\]{1,256})/gi;
const OTHER_FIELD = 'server|host|data source|database|initial catalog|user(?: ?id|name)?|uid|accountname|endpoint';
const FIELD_BEFORE = new RegExp(`\\b(?:${OTHER_FIELD})=[^\\n]*; ?$`, 'i');
const FIELD_AFTER = new RegExp(`^; ?(?:${OTHER_FIELD})=`, 'i');
const FIELD_REACH = 200;
/** What a manual or a template writes in place of a password. */
const EXAMPLE_PASSWORD =
  /^["']?(?:(?:my|your)?[-_]?(?:pass(?:word|wd)?|pwd?|secret)|x+|[*.…]+|\$\w+|[$#]?[<{[(].*[>}\])]|%s|%\w+%)["']?$/i;

const SHORTEST_SHAPE = 'a://:b@c'.length;

/** Returns what is to stand in the text for `secret`. `kind` says what it is, as in "a Stripe key". */
type Replace = (secret: string, kind: string) => string;

/** Replaces well-known kinds of key, and the passwords in URLs and connection strings. Examples of them are left. */
export function replaceShapes(text: string, replace: Replace): string {
  // A table of rows is mostly names and numbers, which are too short to be worth three searches each.
  if (text.length < SHORTEST_SHAPE) return text;
  return replaceKeys(text, (key, kind) => (EXAMPLE_KEY.test(key) ? key : replace(key, kind)))
    .replace(URL_PASSWORD, (whole, start: string, _user, password: string) =>
      EXAMPLE_PASSWORD.test(password) ? whole : start + replace(password, 'a password in a URL'),
    )
    .replace(FIELD_PASSWORD, (whole, field: string, password: string, at: number, all: string) =>
      EXAMPLE_PASSWORD.test(password) || !isInConnectionString(all, at, at + whole.length)
        ? whole
        : field + replace(password, 'a password in a connection string'),
    );
}

/** The keys of well-known kinds in `text`. */
export function keysIn(text: string): string[] {
  const keys: string[] = [];
  replaceKeys(text, (key) => (keys.push(key), key));
  return keys;
}

function replaceKeys(text: string, replace: Replace): string {
  return text.replace(KEY, (key, at: number) => {
    if (!WORD_START.test(text.slice(Math.max(0, at - 3), at))) return key;
    const [kind] = Object.entries(KEY_SHAPES).find(([, shape]) => shape.test(key))!;
    return replace(key, kind);
  });
}

/** Source code says `password=` too, so the field counts only beside another that a connection string has. */
function isInConnectionString(text: string, start: number, end: number): boolean {
  return (
    FIELD_AFTER.test(text.slice(end, end + FIELD_REACH)) ||
    FIELD_BEFORE.test(text.slice(Math.max(0, start - FIELD_REACH), start))
  );
}
