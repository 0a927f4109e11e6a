import { spawnSync } from 'node:child_process'
import { fileURLToPath } from 'node:url'
import { expect, test } from 'vitest'
import { OrderPaid } from '../../generated/index.js'
import { defineSaga } from '../../src/index.js'
import { charge, reserve, sagaWorld, seats } from './support.js'

const work = { run() {} }
const saga = defineSaga('book')

test('results, replies and refusals are typed, and a wrong order is a compile error that says why', () => {
  const cwd = fileURLToPath(new URL('./fixtures/', import.meta.url))
  const tsc = fileURLToPath(new URL('../../node_modules/typescript/bin/tsc', import.meta.url))
  const { stdout } = spawnSync(process.execPath, [tsc, '--noEmit', '--pretty', 'false'], { cwd, encoding: 'utf8' })
  expect(stdout.split(/\n(?=\S)/).filter((error) => /^(accepted|refused)/.test(error))).toEqual(
    [
      'Compensatable steps come first. After the pivot, use .retriable()',
      'A saga has at most one pivot',
      'There is already a step named a',
      'The pivot and the steps after it are never undone',
      'No step can follow .onEnd()',
    ].map((sentence) => expect.stringContaining(sentence)),
  )
})

test.each([
  [() => saga.pivot('a', work).step('b', work), 'out of order'],
  [() => saga.pivot('a', work).pivot('b', work), 'out of order'],
  [() => saga.step('a', work).step('a', work), 'a name of its own'],
  [() => saga.pivot('a', { ...work, compensate() {} }), 'no option "compensate"'],
  [() => saga.step('a', { ...work, timeout: 5 }), 'no option "timeout"'],
  [() => saga.step('a', { ...work, timeoutMs: 0 }), 'timeoutMs must be'],
  [() => saga.step('a', { ...work, ...reserve }), 'not both'],
  [() => saga.step('a', {}), 'needs a function'],
  [() => saga.step('a', { send: OrderPaid, data: seats }), 'has no reply'],
  [() => saga.lock(() => 'a', { whenLocked: 'skip' }), 'wait or reject'],
  [() => defineSaga('a b'), 'will not do'],
])('plain JavaScript is told of a mistake in a definition: %s', (define, message) => {
  expect(define).toThrow(message)
})

test('a service refuses sagas that it could not tell apart, or that come after its start', async () => {
  const service = (await sagaWorld('sqlite')).service()
  const book = saga.step('a', work)
  expect(() => service.saga(saga)).toThrow('needs a step')
  expect(() => service.saga(book, book)).toThrow('earlier ones')
  expect(() => service.saga(book, defineSaga('other').step('a', work))).toThrow('earlier ones')
  service.saga(book)
  expect(() => service.saga(book)).toThrow('already a saga named book')
  await service.start()
  expect(() => service.saga(defineSaga('late').step('a', work))).toThrow('before it starts')
})

test('a definition gives its diagram', () => {
  const book = saga
    .lock(() => 'trip')
    .step('look:up', work)
    .step('reserve', reserve)
    .pivot('charge', charge)
    .retriable('mail', work)
  expect(book.toMermaid()).toBe(`flowchart TD
  start(["book<br/>when locked, wait"])
  start --> step0["look#58;up"]
  step0 -.->|"refused"| compensated
  step0 --> step1["reserve<br/>sends ReserveSeats"]
  step1 -.->|"SeatsUnavailable"| compensated
  undo1[/"undo reserve<br/>sends ReleaseSeats"/] -.-> compensated
  step1 -.->|"timed out"| undo1
  step1 --> step2{{"charge, the pivot<br/>sends ChargePayment"}}
  step2 -.->|"ChargeDeclined"| undo1
  step2 -->|"retry"| step2
  step2 --> step3["mail"]
  step3 -->|"retry"| step3
  step3 --> completed(["completed"])
  compensated(["compensated"])
`)
})
