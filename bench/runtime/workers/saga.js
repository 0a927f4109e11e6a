import { defineSaga } from 'eventseal'
import { defineCommand, defineEvent, defineEvents } from 'eventseal/contract'
import { inParallel } from './load.js'
import { openService } from './service.js'
import { recordStep, STEPS } from './steps.js'

function command(topic) {
  const payload = { type: 'object', properties: { saga: { type: 'string' }, step: { type: 'string' } } }
  const [request, reply] = defineEvents([
    defineEvent({ name: 'TakeStep', topic, key: '/saga', payload }),
    defineEvent({ name: 'StepTaken', topic: `${topic}_replies`, key: '/saga', payload }),
  ])
  return defineCommand(request, { replies: [reply] })
}

/** Four local steps, or with `remote`, four commands to a second service in this process. */
export default async function sagas({ remote, ...settings }) {
  const { service } = await openService(settings)
  const TakeStep = command(settings.topic)
  const action = (step) =>
    remote
      ? { send: TakeStep, data: ({ key }) => ({ saga: key, step }) }
      : { run: ({ tx, key }) => recordStep(tx, key, step) }
  const [reserve, book, charge, confirm] = STEPS
  const checkout = service.saga(
    defineSaga('checkout')
      .step(reserve, action(reserve))
      .step(book, action(book))
      .pivot(charge, action(charge))
      .retriable(confirm, action(confirm)),
  )
  if (remote) {
    const { service: other } = await openService(settings, { name: 'steps' })
    other.participant('steps').on(TakeStep, async ({ data }, { tx, reply }) => {
      await recordStep(tx, data.saga, data.step)
      return reply(TakeStep.replies[0], data)
    })
    await other.start()
  }
  await service.start()
  return {
    run: (count, width) =>
      inParallel(count, width, async (n) => {
        await service.transaction((tx) => checkout.start(tx, `saga-${n}`, { n }))
        await checkout.outcome(`saga-${n}`)
      }),
  }
}
