import { expect, test } from 'vitest';
import { startCli } from '../support/cli.ts';

test("the terminal shows a secret's variable and an error in a callback, and the settings reach the worker", async () => {
  const cli = await startCli([{ toolCalls: [{ name: 'env' }, { name: 'pay' }] }, { text: 'Done.' }]);
  await cli.write(
    'agent.mjs',
    `const inputSchema = { [Symbol.for('vercel.ai.schema')]: true, jsonSchema: { type: 'object' }, validate: undefined };
    const env = { inputSchema, execute: () => process.env.DOOR + ' ' + process.env.PAGE_TOKEN };
    const pay = { inputSchema, execute() {}, needsApproval() { throw new Error('No rules.'); } };
    export default { name: 'clerk', approvalTimeout: '1s', tools: { env, pay } };`,
  );
  const { code, stderr } = await cli.run(['run', 'Go.', '--agent', 'agent.mjs', ...cli.modelFlags], {
    env: { DOOR: 'tulip', PAGE_TOKEN: 'page-0123456789', TIMEBOX_SECRETS: 'DOOR', TIMEBOX_NOT_SECRETS: 'PAGE_TOKEN' },
  });

  expect(code).toBe(0);
  expect(stderr).toContain('warning: Secrets were removed from the output of tool "env": DOOR.');
  expect(stderr).toContain('warning: The needsApproval of tool "pay" threw, so its call waits for approval: No rules.');
  expect(stderr).not.toContain('tulip');
  expect(cli.provider.requests[1]!.rawBody).toContain('[redacted] page-0123456789');
});
