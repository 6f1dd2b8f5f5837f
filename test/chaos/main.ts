import { Option, program } from 'commander';
import { wholeNumber } from '../support/whole-number.ts';
import { runCampaign, type CampaignOptions } from './campaign.ts';
import { PLANTS } from './plants.ts';
import { formatReport } from './report.ts';

const options = program
  .name('npm run chaos --')
  .description('Runs seeded agents on real processes while faults are injected. Exits with 1 if a run breaks a rule.')
  .option('--runs <count>', 'how many runs, beside those of the batches', wholeNumber, 500)
  .option('--seed <number>', 'fixes the runs and the faults, though not their timing', wholeNumber, 1)
  .option('--meet-all', 'add runs until every fault and rule has been met, and fail if one cannot be')
  .addOption(
    new Option('--plant [name]', 'plant a fault, which the judge must find')
      .choices(Object.keys(PLANTS))
      .preset('claims'),
  )
  .parse()
  .opts<Omit<CampaignOptions, 'say'>>();

const { report, unmet, violations, hadDisk } = await runCampaign({ ...options, say: console.error });
console.log(formatReport(report));
if (!hadDisk)
  console.log('WARNING: THE DISK WAS NEVER FULL, since this machine did not let the campaign mount its own.');
if (unmet.length > 0 && !options.plant) console.log(`Never met: ${unmet.join('; ')}.`);
console.log(violations.length === 0 ? 'No run broke a rule.' : violations.join('\n'));
process.exit(violations.length > 0 || (options.meetAll && unmet.length > 0) ? 1 : 0);
