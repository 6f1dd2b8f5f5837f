import { runInNewContext } from 'node:vm';

function refuse(): never {
  throw new Error('Not readable.');
}

/** Values that user code may throw and that defeat `String`, `JSON.stringify` or `instanceof`, with what to say of each. */
export function awkwardValues(): [name: string, value: unknown, said: string][] {
  const circular: Record<string, unknown> = { code: 7 };
  circular.self = circular;
  const ownCause = new Error('Round and round.');
  ownCause.cause = ownCause;
  const revoked = Proxy.revocable({}, {});
  revoked.revoke();
  const unreadable = '[a value that cannot be read]';
  return [
    ['circular', circular, '{"code":7,"self":[circular]}'],
    ['bigint', { rows: 5n }, '{"rows":5}'],
    ['getter', Object.defineProperty({ a: 1 }, 'b', { get: refuse, enumerable: true }), `{"a":1,"b":${unreadable}}`],
    ['message_getter', Object.defineProperty(new Error(), 'message', { get: refuse }), unreadable],
    ['cause_getter', Object.defineProperty(new Error('Outer.'), 'cause', { get: refuse }), 'Outer.'],
    ['object_message', Object.assign(new Error(), { message: { a: 1n } }), '{"a":1}'],
    ['own_cause', ownCause, 'Round and round.'],
    ['revoked_proxy', revoked.proxy, unreadable],
    ['no_prototype', Object.assign(Object.create(null), { a: 1 }), '{"a":1}'],
    ['symbol', Symbol('odd'), 'Symbol(odd)'],
    ['other_context', runInNewContext('new Error("From afar.")'), 'From afar.'],
    ['bytes', { body: Buffer.alloc(1000) }, '{"body":[1000 bytes]}'],
    ['long', new Error('x'.repeat(20_000_000)), '[a text of 20000000 characters, too long to show]'],
  ];
}
