import { existsSync } from 'node:fs'
import { EventsealError } from '../../src/contract/errors.js'
import type { AnyEventType } from '../../src/contract/event-type.js'
import type { TailedEvent } from '../../src/operations/tail.js'
import { defineCommand } from '../command.js'
import type { Context } from '../context.js'
import { type ContractArguments, contractOf, contractOptions } from '../contract-options.js'
import { flush } from '../flush.js'
import { untilInterrupted } from '../interrupt.js'
import { brokerOption, jsonOption, limitOption, withBroker } from '../runtime-options.js'
import { suggest } from '../suggest.js'
import { paintFor, printable } from '../terminal.js'

/** The contract's events. Without a contract in the default place, messages are decoded and not checked. */
async function eventsOf(args: ContractArguments, context: Context): Promise<AnyEventType[]> {
  const { path, options } = contractOf(args, context)
  if (args.contract === 'schemas' && !existsSync(path)) return []
  const { loadContracts } = await import('../../src/schema/load.js')
  const { defineEvent } = await import('../../src/contract/event-type.js')
  return loadContracts(path, options).contracts.flatMap(({ events }) =>
    events.map(({ name, type, topics, cloudEvent, payload, headers }) =>
      defineEvent({ name, type, topic: topics, cloudEvent, payload: payload.schema, headers: headers?.schema }),
    ),
  )
}

function describe({ time, type, key, sequence, verdict, problem, data }: TailedEvent, context: Context): string {
  const paint = paintFor(context.stdout, context.env)
  const place = key === null ? '' : ` ${key}${sequence === undefined ? '' : `#${sequence}`}`
  const colour = ({ valid: 'green', invalid: 'red', unchecked: 'yellow' } as const)[verdict]
  const rest = printable(`${type || '(no type)'}${place} ${JSON.stringify(data) ?? ''}`)
  return `${paint('dim', time.toISOString())} ${paint(colour, verdict)} ${rest}${problem ? `\n  ${printable(problem)}` : ''}`
}

export const tail = defineCommand({
  usage: 'tail <topic> [contract]',
  summary: "Watch a topic's events, decoded and checked against the contract",
  examples: [['eventseal tail orders --broker broker.db --from earliest', 'From the start, until interrupted']],
  options: (yargs) =>
    jsonOption(limitOption(brokerOption(contractOptions(yargs)), 'Exit after this many events'))
      .positional('topic', { type: 'string', demandOption: true })
      .option('from', {
        choices: ['latest', 'earliest'] as const,
        default: 'latest' as const,
        describe: 'Where to start',
      }),
  async run(args, context) {
    const { tailEvents } = await import('../../src/operations/tail.js')
    const types = await eventsOf(args, context)
    await withBroker(args, context, async (broker) => {
      const topics = await broker.topics()
      if (!topics.includes(args.topic)) {
        throw new EventsealError(
          'TOPIC_MISSING',
          `The broker has no topic "${args.topic}". ${suggest(args.topic, topics)}`,
        )
      }
      await untilInterrupted(async (signal) => {
        let shown = 0
        context.progress(`Waiting for events on ${args.topic}`)
        for await (const event of tailEvents(broker, types, args.topic, args.from, signal)) {
          context.print(args.json ? JSON.stringify(event) : describe(event, context))
          if (++shown === args.limit || !(await flush(context.stdout))) break
        }
      })
    })
    return 0
  },
})
