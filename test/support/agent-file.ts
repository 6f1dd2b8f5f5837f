/**
 * The source of an agent for `--agent`. `pay` needs approval, `save` saves an artifact, and `wait` goes on until there is
 * a file `released` in the working directory. `pay` and `wait` append to the file `effects` there.
 */
export const CLERK = `
  import { appendFileSync, existsSync } from 'node:fs';
  import { subAgent } from 'timebox-agent';
  import 'timebox-agent/tools';
  const inputSchema = { [Symbol.for('vercel.ai.schema')]: true, jsonSchema: { type: 'object' }, validate: undefined };
  const tools = {
    pay: { inputSchema, needsApproval: true, execute: ({ to }) => (appendFileSync('effects', to), 'Paid.') },
    save: { inputSchema, execute: ({ name, text }, { saveArtifact }) => saveArtifact(name, text) },
    wait: {
      inputSchema,
      async execute(_, { sleep }) {
        appendFileSync('effects', 'wait');
        while (!existsSync('released')) await sleep(25);
        return 'Waited.';
      },
    },
  };
  const ask = subAgent({ name: 'helper', tools }, { description: 'Helps.' });
  export default { name: 'clerk', reserve: '1m', draftAt: [0], tools: { ...tools, ask } };`;
