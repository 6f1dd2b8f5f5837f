import { InvalidArgumentError, type Command } from 'commander';
import type { Price } from '../../core/allowance.ts';
import type { LaunchChoices } from '../../host/plan-launch.ts';
import { PROVIDERS, providerNameOf } from '../../models/providers.ts';
import { countArgument } from './arguments.ts';

const AMOUNT = /^\$?(\d+(?:\.\d+)?|\.\d+)$/;

/** The flags that bound what a run spends, and how fast. */
export interface LimitFlags {
  maxCost?: number;
  maxTokens?: number;
  maxSteps?: number;
  maxConcurrentRequests?: number;
  requestsPerMinute?: number;
  tokensPerMinute?: number;
  price?: { modelId?: string; price: Price }[];
}

export function withLimitFlags(command: Command): Command {
  return command
    .option('--max-cost <amount>', 'the most that a run may cost, in the currency of --price', costArgument)
    .option('--max-tokens <count>', 'the most input and output tokens that a run may use', countArgument)
    .option('--max-steps <count>', 'the most steps that an agent may take before it sums up', countArgument)
    .option(
      '--price <[model=]in/out>',
      'the price of a million input and output tokens, such as 1.25/10 or gpt-5=1.25/10; may be repeated',
      addPrice,
    )
    .option(
      '--max-concurrent-requests <count>',
      "the most requests open to a model, over this process's runs",
      countArgument,
    )
    .option('--requests-per-minute <count>', 'the same, for requests in a minute', countArgument)
    .option('--tokens-per-minute <count>', 'the same, for tokens in a minute', countArgument);
}

export function parseLimits(flags: LimitFlags): Pick<LaunchChoices, 'limits' | 'prices' | 'modelPrice' | 'rateLimit'> {
  const { maxCost, maxTokens, maxSteps, price = [], maxConcurrentRequests, requestsPerMinute, tokensPerMinute } = flags;
  return {
    limits: thoseGiven({ maxCost, maxTokens, maxSteps }),
    prices: thoseGiven(Object.fromEntries(price.flatMap((each) => (each.modelId ? [[each.modelId, each.price]] : [])))),
    modelPrice: price.findLast(({ modelId }) => modelId === undefined)?.price,
    rateLimit: thoseGiven({ maxConcurrent: maxConcurrentRequests, requestsPerMinute, tokensPerMinute }),
  };
}

/** A flag that was left out must not replace the value that a run inherits, so it has no key. */
function thoseGiven<Values extends object>(values: Values): Values | undefined {
  const given = Object.entries(values).filter(([, value]) => value !== undefined);
  return given.length > 0 ? (Object.fromEntries(given) as Values) : undefined;
}

function costArgument(value: string): number {
  const cost = amountOf(value);
  if (!(cost > 0)) throw new InvalidArgumentError('Give a number above 0, such as 0.50.');
  return cost;
}

/** The prices are parted by slashes, since a comma could be a decimal one. */
function addPrice(value: string, prices: LimitFlags['price'] = []): LimitFlags['price'] {
  const at = value.lastIndexOf('=');
  const name = at < 0 ? undefined : value.slice(0, at).trim();
  const amounts = value
    .slice(at + 1)
    .split('/')
    .map(amountOf);
  if (name === '' || amounts.length < 2 || amounts.length > 4 || amounts.some(Number.isNaN)) {
    throw new InvalidArgumentError(
      'Give the prices of a million input and output tokens, such as 1.25/10 or gpt-5=1.25/10. ' +
        'Those of cached input and of cache writes may follow.',
    );
  }
  const [input, output, cachedInput, cacheWrite] = amounts as [number, number, number?, number?];
  // The model may be named as it is for --model.
  const modelId = name && PROVIDERS.has(providerNameOf(name)) ? name.slice(name.indexOf(':') + 1) : name;
  return [...prices, { modelId, price: thoseGiven({ input, output, cachedInput, cacheWrite })! }];
}

function amountOf(text: string): number {
  return Number(AMOUNT.exec(text.trim())?.[1]);
}
