// 200 questions under one deadline and one rate limit. Kill it and run it again: it carries on, and asks nothing twice.
import { openai } from '@ai-sdk/openai';
import { defineAgent, rateLimit, startTimebox } from 'timebox-agent';

const agent = defineAgent({
  name: 'historian',
  model: rateLimit(openai('gpt-5'), { maxConcurrent: 8, requestsPerMinute: 500 }),
  instructions: 'Answer in one sentence.',
});

const years = Array.from({ length: 200 }, (_, index) => 1800 + index);
const questions = years.map((year) => ({ id: year, prompt: `What was invented in ${year}?` }));

const timebox = await startTimebox();
try {
  for await (const { id, kind, output, error } of timebox.map(agent, questions, { budget: '10m', concurrency: 20 })) {
    console.log(`${id}: ${kind === 'none' ? error : output}`);
  }
} finally {
  await timebox.close();
}
