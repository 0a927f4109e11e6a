import type { Broker } from '../../src/brokers/broker.js'
import { EventsealError } from '../../src/contract/errors.js'
import type { ServiceStatus } from '../../src/operations/status.js'
import { formatDuration } from '../../src/support/duration.js'
import { defineCommand } from '../command.js'
import {
  addressOf,
  brokerOption,
  jsonOption,
  serviceOption,
  storeOption,
  withBroker,
  withStore,
} from '../runtime-options.js'
import { suggest } from '../suggest.js'
import { table } from '../table.js'
import { printable } from '../terminal.js'

function describe({ name, outbox, consumers, sagas }: ServiceStatus): string {
  const { queued, running, compensating, needsAttention, stranded } = sagas
  const oldest = outbox.backlog > 0 ? formatDuration(outbox.oldestUnsentAgeMs) : '-'
  return [
    table([
      [name, 'to do', 'oldest', 'retrying', 'parked', 'waiting'],
      ['  outbox', outbox.backlog, oldest, outbox.retrying, outbox.parked, outbox.waiting],
      ...consumers.map((each) => [`  ${each.name}`, each.lag ?? '?', '', each.retrying, each.parked, each.waiting]),
    ]),
    ...(queued + running + compensating === 0
      ? []
      : [
          `  Sagas: ${queued} queued, ${running} running, ${compensating} compensating; ${needsAttention} need attention, ${stranded} stranded.`,
        ]),
    ...(outbox.retainedWalBytes === undefined
      ? []
      : [`  The CDC slot retains ${(outbox.retainedWalBytes / 2 ** 20).toFixed(1)} MiB of WAL.`]),
    ...new Set(consumers.flatMap(({ lagError }) => (lagError ? `  The lag is unknown: ${printable(lagError)}` : []))),
  ].join('\n')
}

export const status = defineCommand({
  usage: 'status',
  summary: "Show each service's backlog, consumer lag and parked events",
  examples: [['eventseal status --store orders.db --broker broker.db', 'Without --broker, the lag is left out']],
  options: (yargs) => jsonOption(serviceOption(brokerOption(storeOption(yargs)))),
  async run(args, context) {
    const { serviceStatus, servicesIn } = await import('../../src/operations/status.js')
    context.progress('Reading')
    const read = (broker?: Broker): Promise<ServiceStatus[]> =>
      withStore(args, context, async (store) => {
        const known = await servicesIn(store)
        if (args.service && !known.includes(args.service)) {
          throw new EventsealError(
            'USAGE',
            `The store knows no service "${args.service}". ${suggest(args.service, known)}`,
          )
        }
        return Promise.all(
          (args.service ? [args.service] : known).map((name) => serviceStatus(store, broker, name, Date.now())),
        )
      })
    const services = await (addressOf('broker', args, context) ? withBroker(args, context, read) : read())
    context.print(
      args.json
        ? JSON.stringify({ services }, null, 2)
        : services.map(describe).join('\n\n') || 'No service has used this store yet.',
    )
    return services.some(({ consumers }) => consumers.some(({ lagError }) => lagError)) ? 2 : 0
  },
})
