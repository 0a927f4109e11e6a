import { once } from 'node:events'
import { EventsealError } from '../../src/contract/errors.js'
import type { Logger } from '../../src/runtime/logger.js'
import { defineCommand } from '../command.js'
import { untilInterrupted } from '../interrupt.js'
import { brokerOption, serviceOption, storeOption, withBroker, withStore } from '../runtime-options.js'

export const relay = defineCommand({
  usage: 'relay',
  summary: "Send a service's outbox to the broker, as a process of its own",
  examples: [
    ['eventseal relay --service orders --store orders.db --broker broker.db', 'Run until interrupted'],
    ['eventseal relay --service orders --remove-slot', 'Drop the CDC slot, after going back to polling'],
  ],
  options: (yargs) =>
    serviceOption(brokerOption(storeOption(yargs)))
      .demandOption('service')
      .option('cdc', { type: 'boolean', describe: 'Read the write-ahead log or change stream, in place of polling' })
      .option('once', { type: 'boolean', describe: 'Exit when the outbox is empty' })
      .option('health-port', {
        type: 'number',
        requiresArg: true,
        describe: 'Answer HTTP with 200 when healthy, else 503',
      })
      .option('health-host', {
        type: 'string',
        requiresArg: true,
        default: '127.0.0.1',
        describe: 'Where to listen for that',
      })
      .option('remove-slot', { type: 'boolean', describe: 'Remove what --cdc set up in the database, and exit' }),
  async run(args, context) {
    const name = args.service
    if (args.removeSlot) {
      const removed = await withStore(args, context, async ({ changes }) => {
        if (!changes) throw new EventsealError('USAGE', 'This store has no change data capture.')
        return changes.remove(name)
      })
      context.print(removed ? `Removed the slot of ${name}.` : `${name} has no slot.`)
      return 0
    }

    const { createService } = await import('../../src/service/create-service.js')
    const { serveHealth } = await import('../serve-health.js')
    const log =
      (level: string): Logger['info'] =>
      (fields, message) =>
        context.log(JSON.stringify({ time: new Date(), level, message, ...fields }))
    const logger = { info: log('info'), warn: log('warn'), error: log('error') }

    const sent = await withStore(args, context, (store) =>
      withBroker(
        args,
        context,
        (broker) =>
          untilInterrupted(async (signal) => {
            // Retention is the service's to set, so this process removes nothing.
            const service = createService({ name, store, broker, logger, relay: { cdc: args.cdc }, cleanUp: false })
            const server =
              args.healthPort === undefined ? undefined : await serveHealth(service, args.healthPort, args.healthHost)
            const showProgress = (): void => context.progress(`${service.counts.sent} sent`)
            const ticker = args.once ? setInterval(showProgress, 250) : undefined
            try {
              await service.start()
              logger.info({ service: name }, 'The relay has started')
              if (args.once) showProgress()
              if (args.once) await service.drain({ timeoutMs: Number.POSITIVE_INFINITY, signal })
              else if (!signal.aborted) await once(signal, 'abort')
            } finally {
              clearInterval(ticker)
              server?.close().closeAllConnections()
              await service.stop()
            }
            return service.counts.sent
          }),
        { create: true },
      ),
    )
    context.print(`Sent ${sent} ${sent === 1 ? 'event' : 'events'}.`)
    return 0
  },
})
