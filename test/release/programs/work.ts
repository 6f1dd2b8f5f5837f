// `work.js start NAME...` starts a run of each agent, with the agent's name as its id. `work.js attach NAME...` carries
// them on. Both print the answers, and approve what waits for approval once there is a file `released`.
import { existsSync } from 'node:fs';
import { startTimebox } from 'timebox-agent';
import { agents } from './agents.ts';

const [verb, ...names] = process.argv.slice(2);
const timebox = await startTimebox();

async function workOn(id: string) {
  const agent = agents[id]!;
  const run = await (verb === 'start'
    ? timebox.start(agent, { id, prompt: 'Go.', budget: '90m' })
    : timebox.attach(agent, id));
  for await (const event of run.events()) {
    if (event.type === 'approval_requested' && existsSync('released')) await run.approve(event.id);
  }
  return run.output();
}

console.log(JSON.stringify(await Promise.all(names.map(workOn)).finally(() => timebox.close())));
